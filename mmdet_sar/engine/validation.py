"""What validation finds out: the starting score, and the threshold that belongs to each checkpoint."""

from __future__ import annotations

from pathlib import Path

from mmdet.registry import HOOKS
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmdet_sar.running.thresholds import chosen_in, record_threshold


@HOOKS.register_module()
class ValidateStartHook(Hook):
    """Validate before the first step, so that the best checkpoint is never worse than the start."""

    # After CheckpointHook has set itself up.
    priority = "LOWEST"

    def before_train(self, runner: Runner) -> None:
        if runner.iter == 0:
            runner.val_loop.run()


@HOOKS.register_module()
class ValidatedThresholdHook(Hook):
    """Note the score threshold that each validation chose, for ``mmdet-sar publish``."""

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        threshold = chosen_in(metrics or {})
        if threshold is not None and not isinstance(runner._train_loop, (dict, type(None))):
            record_threshold(Path(runner.work_dir), runner.iter, runner.experiment_name, threshold)
