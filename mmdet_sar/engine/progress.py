"""Telling a caller how far training has come."""

from __future__ import annotations

from typing import Any, Callable

from mmengine.hooks import Hook
from mmengine.runner import Runner


class ProgressHook(Hook):
    def __init__(self, progress: Callable[[float], None]) -> None:
        self.progress = progress

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        self.progress((runner.iter + 1) / runner.max_iters)
