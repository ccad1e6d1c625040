"""mmengine's ``pytorch`` launcher on machines with no GPU."""

from __future__ import annotations

from typing import Any, Callable

import torch.distributed
from mmengine.device import get_device
from mmengine.dist import utils as dist_utils
from mmengine.model import MMDistributedDataParallel

from mmdet_sar.compat.patching import wrap


def _join_group(original: Callable[..., None], backend: str, init_backend: str = "torch", **kwargs: Any) -> None:
    if get_device() == "cpu":
        torch.distributed.init_process_group("gloo", **kwargs)
    else:
        original(backend, init_backend=init_backend, **kwargs)


def _wrap_model(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    if get_device() == "cpu":
        kwargs.pop("device_ids", None)
    original(*args, **kwargs)


def install() -> None:
    wrap(dist_utils, "_init_dist_pytorch", _join_group)
    wrap(MMDistributedDataParallel, "__init__", _wrap_model)
