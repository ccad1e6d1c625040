"""Keep mmcv's compiled kernels where they work, and supply the ones that are missing."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any, Callable, Iterator

from torch import Tensor

from mmdet_sar.compat import substitutes
from mmdet_sar.compat.patching import wrap
from mmdet_sar.compat.substitutes import MissingKernelError
from mmdet_sar_core.errors import InputError, StackError

SETTING = "MMDET_SAR_OPS"

# (module of mmcv.ops, its function) and the substitute, which has the same arguments.
_FUNCTIONS: dict[tuple[str, str], Callable[..., Tensor]] = {
    ("deform_conv", "deform_conv2d"): substitutes.deform_conv2d,
    ("modulated_deform_conv", "modulated_deform_conv2d"): substitutes.modulated_deform_conv2d,
    ("roi_align", "roi_align"): substitutes.roi_align,
    ("roi_pool", "roi_pool"): substitutes.roi_pool,
    ("deform_roi_pool", "deform_roi_pool"): substitutes.deform_roi_pool,
    ("focal_loss", "sigmoid_focal_loss"): substitutes.sigmoid_focal_loss,
}

_lacking: set[tuple[str, str]] = set()


class _AbsentExtension(ModuleType):
    """Stands in for ``mmcv._ext``, so that ``mmcv.ops`` imports and only a call fails."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*args: Any, **kwargs: Any) -> Any:
            raise MissingKernelError(name)

        return missing


def kernel_in_use(operator: str, device: str) -> str:
    """Say who computes an operator that has been called on ``device``: ``mmcv`` or ``mmdet-sar``."""
    absent = isinstance(sys.modules["mmcv._ext"], _AbsentExtension)
    return "mmdet-sar" if _ours_everywhere() or absent or (operator, device) in _lacking else "mmcv"


@contextmanager
def our_kernels() -> Iterator[None]:
    usual, os.environ[SETTING] = os.environ.get(SETTING, ""), "ours"
    try:
        yield
    finally:
        os.environ[SETTING] = usual


def _ours_everywhere() -> bool:
    value = os.environ.get(SETTING) or "auto"
    if value not in ("auto", "ours"):
        raise InputError(f"{SETTING}={value} is unknown; use auto or ours")
    return value == "ours"


def _with_substitute(operator: str, substitute: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def dispatch(compiled: Callable[..., Tensor], first: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if kernel_in_use(operator, first.device.type) == "mmcv":
            try:
                # Some compiled kernels read channels-last memory as if it were contiguous.
                return compiled(*(x.contiguous() if isinstance(x, Tensor) else x for x in (first, *args)), **kwargs)
            except RuntimeError as error:
                if "implementation for device" not in str(error):
                    raise
                _lacking.add((operator, first.device.type))
        return substitute(first, *args, **kwargs)

    return dispatch


def install() -> None:
    try:
        extension = importlib.import_module("mmcv._ext")
    except ImportError as error:
        if importlib.util.find_spec("mmcv._ext") is not None:
            raise StackError(
                f"mmcv's compiled kernels do not load ({error}), as happens when torch is not the one that they were "
                "built for. Fix: install that torch, or pip uninstall -y mmcv && pip install mmcv-lite==2.1.0"
            ) from error
        extension = sys.modules["mmcv._ext"] = _AbsentExtension("mmcv._ext")
        # No loader: mmengine and mmcv then still report that there are no compiled operators.
        extension.__spec__ = importlib.machinery.ModuleSpec("mmcv._ext", None)
        vars(extension)["softnms"] = substitutes.soft_nms
        attention = importlib.import_module("mmcv.ops.multi_scale_deform_attn")
        attention.MultiScaleDeformableAttnFunction.apply = staticmethod(substitutes.deformable_attention)
    # mmcv's Python around nms filters and sorts, so only the kernel beneath it is replaced.
    vars(extension)["nms"] = partial(_with_substitute("nms", substitutes.nms), extension.nms)
    for (module, name), substitute in _FUNCTIONS.items():
        wrap(importlib.import_module(f"mmcv.ops.{module}"), name, _with_substitute(name, substitute))
