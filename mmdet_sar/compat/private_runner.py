"""A ``Runner`` inside a library call. mmengine keeps its device, scope, logger and visualizer in globals."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

import torch
from mmengine.config import Config
from mmengine.device import utils
from mmengine.logging import MessageHub, MMLogger
from mmengine.registry import DefaultScope
from mmengine.runner import Runner, checkpoint
from mmengine.visualization import Visualizer

from mmdet_sar.compat.patching import wrapped
from mmdet_sar.compat.safeguards import safeguards


@contextmanager
def private_runner(cfg: Config, device: torch.device) -> Iterator[Runner]:
    """Yield a quiet runner on ``device``, and leave the caller's own logger and visualizer as they were."""
    name = str(cfg.work_dir)
    cfg.update(experiment_name="private", log_level="ERROR", visualizer={"type": "Visualizer", "name": name})
    known = {kind: set(kind._instance_dict) for kind in (DefaultScope, MessageHub, MMLogger, Visualizer)}
    usual, utils.DEVICE = utils.DEVICE, device.type
    try:
        # A negative index changes nothing.
        on_device = torch.cuda.device(-1 if device.index is None or device.type != "cuda" else device.index)
        # The checkpoint loader prints past the logger.
        with on_device, safeguards(), wrapped(checkpoint, "print_log", lambda *args, **kwargs: None):
            yield Runner.from_cfg(cfg)
    finally:
        utils.DEVICE = usual
        for kind, names in known.items():
            for added in set(kind._instance_dict) - names:
                del kind._instance_dict[added]
