"""Checkpoints that load under torch's protection, by a shipped name too."""

from __future__ import annotations

import errno
import pickle
import re
from collections import OrderedDict
from copy import deepcopy
from pathlib import Path
from typing import Any, Callable, Mapping
from zipfile import is_zipfile

import safetensors.torch
import torch
from mmengine.runner import checkpoint as mm_checkpoint
from mmengine.runner.checkpoint import CheckpointLoader
from torch import nn

from mmdet_sar.compat.patching import wrap
from mmdet_sar.compat.safe_pickle import allow_mmengine_objects, disarm_stored_configs
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.model_file import is_safetensors, read_description
from mmdet_sar_core.files.shipped import find_checkpoint

_CLASS_LAYER = re.compile(r"cls|fc_reg|conv_logits|convs_pred|conv_pred|heatmap|label_emb")


def _explained(filename: str, error: Exception) -> InputError | None:
    """Name a cause only once it has been checked."""
    path, called = Path(filename).expanduser(), re.search(r"GLOBAL (\S+)", str(error))
    if called:
        return InputError(
            f"{filename}: refused, because loading it would run code ({called[1]}). If you trust it, "
            "save its state_dict alone from the environment that made it"
        )
    if "allocate memory" in str(error) or "out of memory" in str(error):
        return InputError(f"{filename}: does not fit in the free memory; close other programs, or load it on the CPU")
    if path.suffix.lower() == ".onnx":
        return InputError(f"{filename}: is an ONNX file, which only --model and --method take; name the checkpoint")
    # torch seeks before the start of some truncated files; other OS errors are about the path.
    if not path.is_file() or (isinstance(error, OSError) and error.errno != errno.EINVAL):
        return None
    cause = str(error).partition("\n")[0].partition(". ")[0] or "it is empty"
    if is_zipfile(path):
        return InputError(f"{filename}: is whole, but torch cannot load it ({cause})")
    return InputError(f"{filename}: is truncated or not a checkpoint ({cause}); copy it again")


def _load(original: Callable[..., Any], filename: str | Path, *args: Any, **kwargs: Any) -> Any:
    try:
        checkpoint = original(str(filename), *args, **kwargs)
    except (pickle.UnpicklingError, EOFError, RuntimeError, OSError, safetensors.SafetensorError) as error:
        explained = _explained(str(filename), error)
        if explained is None:
            raise
        raise explained from error
    # We let torch load mmengine's checkpoints at all, so we answer for the config text in them.
    disarm_stored_configs(checkpoint)
    return checkpoint


def load_from_local_or_safetensors(filename: str, map_location: Any = None) -> Any:
    path = Path(find_checkpoint(filename)).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{filename}: is a folder; name a checkpoint in it")
    if not path.is_file():
        raise FileNotFoundError(f"{filename}: no such checkpoint; check the path")
    if is_safetensors(path):
        classes = read_description(path).get("classes")
        meta = {"dataset_meta": {"classes": tuple(classes)}} if classes else {}
        return {"state_dict": safetensors.torch.load_file(path), "meta": meta}
    # Tensors that were saved on a GPU would ask for one.
    return mm_checkpoint.load_from_local(str(path), map_location or (None if torch.cuda.is_available() else "cpu"))


def require_fit(model: nn.Module, state: Mapping[str, Any], checkpoint: str | Path, new_classes: bool = False) -> None:
    """Refuse weights that would leave part of a model random.

    Layers that start as the identity may be absent. With ``new_classes``, class layers may differ in their outputs.
    """
    identities = tuple(
        f"{name}."
        for name, module in model.named_modules()
        if name.endswith("conv_offset") or getattr(module, "blend", None) is not None
    )
    own, stored = model.state_dict(), OrderedDict((re.sub(r"^module\.", "", key), each) for key, each in state.items())
    unfit, resized = [], [key for key in own if key in stored and stored[key].shape != own[key].shape]
    for key in resized:
        if not (new_classes and _CLASS_LAYER.search(key) and stored[key].shape[1:] == own[key].shape[1:]):
            unfit.append(key)
        stored[key] = own[key]
    if not unfit and set(own) - set(stored):
        # Some modules rename keys as they load, so only a trial shows what is absent.
        vars(stored)["_metadata"] = getattr(state, "_metadata", None)
        try:
            absent = deepcopy(model).load_state_dict(stored, strict=False).missing_keys
        except RuntimeError:
            absent = [key for key in own if key not in stored]
        unfit = [key for key in absent if not key.startswith(identities) and not key.endswith("num_batches_tracked")]
    if unfit:
        raise InputError(
            f"{checkpoint}: has no weights that fit the model's {unfit[0]}; use the config that trained it"
        )


def _find_latest(original: Callable[[str], str | None], work_dir: str) -> str | None:
    """``last_checkpoint`` is rewritten in place, so a kill can leave it empty."""
    latest = original(work_dir)
    if latest != "":
        return latest
    saved = [path for path in Path(work_dir).glob("*.pth") if re.fullmatch(r"(epoch|iter)_\d+", path.stem)]
    return str(max(saved, key=lambda path: int(path.stem.partition("_")[2]))) if saved else latest or None


def install() -> None:
    allow_mmengine_objects()
    CheckpointLoader.register_scheme("", load_from_local_or_safetensors, force=True)
    wrap(CheckpointLoader, "load_checkpoint", _load)
    wrap(mm_checkpoint, "find_latest_checkpoint", _find_latest)
