"""Pretrained backbones: the ``hf://`` scheme, stems for any number of bands, and no silent misses.

A model that names nothing of ours is initialised as mmengine would.
"""

from __future__ import annotations

import math
from contextlib import contextmanager, nullcontext
from typing import Any, Callable, ContextManager, Iterator

from mmengine.logging import print_log
from mmengine.model import BaseModule
from mmengine.model.weight_init import PretrainedInit
from mmengine.runner.checkpoint import CheckpointLoader
from torch import Tensor, nn

from mmdet_sar.compat.checkpoints import load_from_local_or_safetensors
from mmdet_sar.compat.patching import wrap
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.shipped import find_checkpoint

SCHEME = "hf://"


def load_from_huggingface(filename: str, map_location: Any = None) -> Any:
    """Load ``hf://owner/repository``, or a file other than ``model.safetensors`` named after it."""
    from huggingface_hub import hf_hub_download

    parts = filename[len(SCHEME) :].split("/", 2)
    try:
        path = hf_hub_download("/".join(parts[:2]), parts[2] if len(parts) == 3 else "model.safetensors")
    except Exception as error:
        raise InputError(
            f"{filename}: cannot be downloaded from huggingface.co ({type(error).__name__}); "
            "check the name and the connection, or give the path of a local copy"
        ) from error
    return load_from_local_or_safetensors(path, map_location)


def adapt_stem(weight: Tensor, bands: int) -> Tensor:
    """Spread an RGB stem over ``bands`` so that equal bands give its response to grey."""
    return weight.sum(1, keepdim=True).repeat(1, bands, 1, 1) / bands


def _fit_to_module(module: nn.Module, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
    rename = getattr(module, "rename_pretrained_key", str)
    for key in list(state):
        state[rename(key)] = state.pop(key)
    stem = next(((name, weight) for name, weight in module.named_parameters() if weight.ndim == 4), None)
    if stem is not None and stem[0] in state and state[stem[0]].shape[1] == 3 != stem[1].shape[1]:
        state[stem[0]] = adapt_stem(state[stem[0]], stem[1].shape[1])
        print_log(f"Adapted the pretrained {stem[0]} from RGB to {stem[1].shape[1]} band(s)", "current")


def _pretrained_weights(module: nn.Module) -> dict[str, Tensor]:
    """Return the kernels and matrices that a classifier's checkpoint should fill."""
    added = {"conv_offset", "transdeno"}
    for block in module.modules():
        for position in (1, 2, 3):
            added.update(getattr(block, f"after_conv{position}_plugin_names", ()))
    return {
        name: weight
        for name, weight in module.named_parameters()
        if weight.ndim > 1 and name.endswith("weight") and not added & set(name.split("."))
    }


def _is_ours(module: nn.Module, checkpoint: str) -> bool:
    named = checkpoint.startswith(SCHEME) or find_checkpoint(checkpoint) != checkpoint
    return named or any(type(part).__module__.startswith("mmdet_sar.") for part in module.modules())


@contextmanager
def _must_load(module: nn.Module, checkpoint: str) -> Iterator[None]:
    """Mark each weight and see which marks are gone, so that backbones with their own loading code are covered too."""
    before = {name: weight.data[(0,) * weight.ndim].clone() for name, weight in _pretrained_weights(module).items()}
    for weight in _pretrained_weights(module).values():
        weight.data[(0,) * weight.ndim] = math.nan
    try:
        yield
    finally:
        after = _pretrained_weights(module)
        missed = [name for name, weight in after.items() if weight.data[(0,) * weight.ndim].isnan()]
        for name in missed:
            after[name].data[(0,) * after[name].ndim] = before[name]
    # Existing projects load part of a backbone from their own files on purpose.
    if len(missed) > (0 if checkpoint.startswith(SCHEME) else 0.9 * len(before)):
        raise InputError(
            f"{checkpoint}: does not fit {type(module).__name__}: {len(missed)} of its {len(before)} weights, "
            f"from {missed[0]} on, would stay random; name a checkpoint of this architecture, or set init_cfg=None"
        )


def _initialise(original: Callable[..., None], initialiser: PretrainedInit, module: nn.Module) -> None:
    if not _is_ours(module, str(initialiser.checkpoint)):
        return original(initialiser, module)
    handle = module._register_load_state_dict_pre_hook(_fit_to_module, with_module=True)
    try:
        with _must_load(module, str(initialiser.checkpoint)):
            original(initialiser, module)
    finally:
        handle.remove()


def must_load_backbone(detector: BaseModule) -> ContextManager[None]:
    """Around ``init_weights``: fail if the backbone's pretrained weights were not loaded."""
    backbone: Any = getattr(detector, "backbone", None)
    init_cfg = getattr(backbone, "init_cfg", None)
    checkpoint = init_cfg.get("checkpoint") if isinstance(init_cfg, dict) else None
    pending = checkpoint and not detector.is_init and not getattr(backbone, "is_init", False)
    return _must_load(backbone, str(checkpoint)) if pending and _is_ours(detector, str(checkpoint)) else nullcontext()


def install() -> None:
    CheckpointLoader.register_scheme(SCHEME, load_from_huggingface, force=True)
    wrap(PretrainedInit, "__call__", _initialise)
