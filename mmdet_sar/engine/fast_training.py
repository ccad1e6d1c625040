"""Settings that make a training step on a CPU cheaper."""

from __future__ import annotations

import ctypes
import platform
from functools import partial
from typing import Any, Callable

import torch
from mmdet.registry import HOOKS
from mmengine.device import get_device
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch import Tensor

from mmdet_sar.ops.depthwise import is_strided_depthwise, strided_depthwise
from mmdet_sar.running.devices import cpu_has_bf16, in_precision, to_channels_last

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Stop glibc from handing large blocks back: each reuse would fault every page in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        # Other threads' arenas would hand theirs back all the same.
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def _trained_in_bf16(forward: Callable[..., Any], *args: Any) -> tuple[Tensor, ...]:
    return in_precision("cpu", torch.bfloat16, forward, *args) if torch.is_grad_enabled() else forward(*args)


@HOOKS.register_module()
class FastCPUTrainingHook(Hook):
    """On a CPU, train channels-last, with the backbone and neck in bfloat16 where that is native.

    Heads, losses and validation stay in float32, which box coordinates need.

    Args:
        bf16: True or False overrides the choice by CPU.
    """

    def __init__(self, bf16: bool | None = None) -> None:
        self.bf16 = cpu_has_bf16() if bf16 is None else bf16

    def before_test(self, runner: Runner) -> None:
        if get_device() == "cpu":
            keep_freed_memory()
            to_channels_last(runner.model)

    def before_train(self, runner: Runner) -> None:
        if get_device() != "cpu":
            return
        self.before_test(runner)
        model = bare_model(runner)
        for layer in filter(is_strided_depthwise, model.modules()):
            layer.forward = partial(strided_depthwise, layer)
        if self.bf16:
            model.extract_feat = partial(_trained_in_bf16, model.extract_feat)
            head: Any = getattr(model, "bbox_head", None)
            if hasattr(head, "convolve"):
                head.convolve = partial(_trained_in_bf16, head.convolve)
        runner.logger.info(f"Training channels-last in {'bfloat16' if self.bf16 else 'float32'}")
