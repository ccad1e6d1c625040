"""Checkpoints that load under torch's protection and survive a killed run."""

from __future__ import annotations

import errno
import os
import pickle
import re
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

import safetensors.torch
from mmengine.dist import is_main_process
from mmengine.fileio import LocalBackend
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner
from mmengine.runner import checkpoint as mm_checkpoint
from mmengine.runner.checkpoint import CheckpointLoader
from torch import nn

from mmdet_sar.compat.patching import wrap
from mmdet_sar.compat.safe_pickle import PROTECTED, allow_mmengine_objects, disarm_stored_configs
from mmdet_sar.errors import InputError
from mmdet_sar.io.atomic import whole_file
from mmdet_sar.io.model_file import is_safetensors, read_description
from mmdet_sar.io.shipped_configs import find_checkpoint


def _load(original: Callable[..., Any], filename: str | Path, *args: Any, **kwargs: Any) -> Any:
    try:
        checkpoint = original(str(filename), *args, **kwargs)
    except (pickle.UnpicklingError, EOFError, RuntimeError, OSError, safetensors.SafetensorError) as error:
        # torch seeks before the start of some truncated files; other OS errors are about the path.
        if isinstance(error, OSError) and error.errno != errno.EINVAL:
            raise
        called = re.search(r"GLOBAL (\S+)", str(error))
        if called:
            raise InputError(
                f"{filename}: refused, because loading it would run code ({called[1]}). If you trust it, "
                "save its state_dict alone from the environment that made it"
            ) from error
        cause = str(error).partition("\n")[0].partition(". ")[0] or "it is empty"
        raise InputError(f"{filename}: is truncated or not a checkpoint ({cause}); copy it again") from error
    disarm_stored_configs(checkpoint)
    return checkpoint


def load_from_local_or_safetensors(filename: str, map_location: Any = None) -> Any:
    filename = find_checkpoint(filename)
    if not Path(filename).expanduser().is_file():
        raise FileNotFoundError(f"{filename}: no such checkpoint; check the path")
    path = Path(filename).expanduser()
    if is_safetensors(path):
        classes = read_description(path).get("classes")
        meta = {"dataset_meta": {"classes": tuple(classes)}} if classes else {}
        return {"state_dict": safetensors.torch.load_file(path), "meta": meta}
    return mm_checkpoint.load_from_local(filename, map_location)


def require_fit(model: nn.Module, state: Mapping[str, Any], checkpoint: str | Path) -> None:
    """Refuse weights that would leave part of a model random. Layers that start as the identity may be absent."""
    identities = tuple(
        f"{name}."
        for name, module in model.named_modules()
        if name.endswith("conv_offset") or getattr(module, "blend", None) is not None
    )
    for key, value in model.state_dict().items():
        stored = state.get(key, state.get(f"module.{key}"))
        absent = stored is None and not key.startswith(identities) and not key.endswith("num_batches_tracked")
        if absent or (stored is not None and stored.shape != value.shape):
            raise InputError(f"{checkpoint}: has no weights that fit the model's {key}; use the config that trained it")


@contextmanager
def whole_checkpoints_only() -> Iterator[None]:
    """For scoring, where mmengine would only warn. A model with no weights takes the checkpoint ``none``."""
    original = Runner.load_checkpoint

    def load(runner: Runner, filename: str, *args: Any, **kwargs: Any) -> Any:
        model = getattr(runner.model, "module", runner.model)
        if filename == "none" and not model.state_dict():
            return {}
        stored = CheckpointLoader.load_checkpoint(filename, "cpu", logger="silent")
        require_fit(model, stored.get("state_dict", stored), filename)
        return original(runner, filename, *args, **kwargs)

    Runner.load_checkpoint = load
    try:
        yield
    finally:
        Runner.load_checkpoint = original


def _put_whole(original: Callable[..., None], backend: LocalBackend, data: bytes, path: str | Path) -> None:
    if not str(path).endswith(".pth"):
        original(backend, data, path)
        return
    with whole_file(path) as draft:
        original(backend, data, draft)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())


class _DeferredRemovals:
    """A file backend that removes nothing until told to."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self.paths: list[str] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backend, name)

    def remove(self, path: str) -> None:
        self.paths.append(path)


def _save_before_removing(original: Callable[..., None], hook: CheckpointHook, *args: Any, **kwargs: Any) -> None:
    """mmengine deletes the old checkpoint first, so a kill in between would leave none."""
    deferred = hook.file_backend = _DeferredRemovals(hook.file_backend)
    try:
        original(hook, *args, **kwargs)
    finally:
        hook.file_backend = deferred.backend
    in_use = (hook.last_ckpt, getattr(hook, "best_ckpt_path", None))
    for path in deferred.paths:
        if path not in in_use and is_main_process():
            hook.file_backend.remove(path)


def _find_latest(original: Callable[[str], str | None], work_dir: str) -> str | None:
    """``last_checkpoint`` is rewritten in place, so a kill can leave it empty or absent."""
    latest = original(work_dir)
    if latest and ("://" in latest or Path(latest).exists()):
        return latest
    saved = [path for path in Path(work_dir).glob("*.pth") if re.fullmatch(r"(epoch|iter)_\d+", path.stem)]
    return str(max(saved, key=lambda path: int(path.stem.partition("_")[2]))) if saved else latest or None


def install() -> None:
    allow_mmengine_objects()
    CheckpointLoader.register_scheme("", load_from_local_or_safetensors, force=True)
    wrap(CheckpointLoader, "load_checkpoint", _load)
    if PROTECTED:
        # torch.hub, unlike torch.load, still leaves the protection off.
        wrap(mm_checkpoint, "load_url", lambda load, *args, **kwargs: load(*args, weights_only=True, **kwargs))
    wrap(LocalBackend, "put", _put_whole)
    wrap(CheckpointHook, "_save_checkpoint_with_step", _save_before_removing)
    wrap(CheckpointHook, "_save_best_checkpoint", _save_before_removing)
    wrap(mm_checkpoint, "find_latest_checkpoint", _find_latest)
