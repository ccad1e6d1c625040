"""What our own commands add to mmengine's runner. A host project that only imports the plugin gets none of it."""

from __future__ import annotations

import os
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator

from mmdet.models.detectors import BaseDetector
from mmengine.dist import is_main_process
from mmengine.fileio import LocalBackend
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner
from mmengine.runner import checkpoint as mm_checkpoint
from mmengine.runner.checkpoint import CheckpointLoader

from mmdet_sar.compat.checkpoints import require_fit
from mmdet_sar.compat.patching import wrapped
from mmdet_sar.compat.pretrained import must_load_backbone
from mmdet_sar.compat.safe_pickle import PROTECTED
from mmdet_sar_core.files.atomic import whole_file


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


def _initialise_detector(original: Callable[..., None], detector: BaseDetector) -> None:
    with must_load_backbone(detector):
        original(detector)


def _load_fitting(
    scoring: bool, original: Callable[..., Any], runner: Runner, filename: str, *args: Any, **kwargs: Any
) -> Any:
    """mmengine would only warn of weights that do not fit. A model with no weights takes the checkpoint ``none``."""
    model = getattr(runner.model, "module", runner.model)
    if filename == "none" and not model.state_dict():
        return {}
    stored = CheckpointLoader.load_checkpoint(filename, "cpu", logger="silent")
    require_fit(model, stored.get("state_dict", stored), filename, new_classes=not scoring)
    return original(runner, filename, *args, **kwargs)


@contextmanager
def safeguards(scoring: bool = False) -> Iterator[None]:
    """Checkpoints survive a killed run, downloads run no code, and no weights stay random unnoticed."""
    with ExitStack() as patches:
        patches.enter_context(wrapped(LocalBackend, "put", _put_whole))
        for method in ("_save_checkpoint_with_step", "_save_best_checkpoint"):
            patches.enter_context(wrapped(CheckpointHook, method, _save_before_removing))
        patches.enter_context(wrapped(BaseDetector, "init_weights", _initialise_detector))
        if PROTECTED:
            # torch.hub, unlike torch.load, still leaves the protection off.
            patches.enter_context(
                wrapped(
                    mm_checkpoint, "load_url", lambda load, *args, **kwargs: load(*args, weights_only=True, **kwargs)
                )
            )
        patches.enter_context(wrapped(Runner, "load_checkpoint", partial(_load_fitting, scoring)))
        yield
