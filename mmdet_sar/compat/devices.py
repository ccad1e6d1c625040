"""mmengine chooses its device once, on import."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

import torch
from mmengine.device import utils


@contextmanager
def runner_device(device: torch.device) -> Iterator[None]:
    """Make a ``Runner`` use ``device``."""
    usual, utils.DEVICE = utils.DEVICE, device.type
    try:
        # A negative index changes nothing.
        with torch.cuda.device(-1 if device.index is None or device.type != "cuda" else device.index):
            yield
    finally:
        utils.DEVICE = usual
