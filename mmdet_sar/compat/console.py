"""A runner's console without its pages of config and environment, which stay in the log file."""

from __future__ import annotations

import logging
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from mmengine.dist import is_main_process
from mmengine.hooks import LoggerHook
from mmengine.runner import Runner

from mmdet_sar.compat.patching import wrapped

_MOST_LINES = 5


def _is_brief(record: logging.LogRecord) -> bool:
    return record.levelno > logging.INFO or record.getMessage().count("\n") < _MOST_LINES


@contextmanager
def brief_console() -> Iterator[None]:
    """End with the last scores as a table, and the log file's name."""
    scores: dict[str, Any] = {}
    logs: list[str] = []

    def quieted(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        logger = original(*args, **kwargs)
        logs.append(logger.log_file)
        for handler in logger.handlers:
            if not isinstance(handler, logging.FileHandler):
                handler.addFilter(_is_brief)
        return logger

    def noted(original: Callable[..., None], hook: LoggerHook, runner: Runner, metrics: dict | None = None) -> None:
        scores.clear()
        scores.update(metrics or {})
        original(hook, runner, metrics)

    with wrapped(Runner, "build_logger", quieted), wrapped(LoggerHook, "after_val_epoch", noted), wrapped(
        LoggerHook, "after_test_epoch", noted
    ):
        yield
    if is_main_process():
        print("", *(f"Log: {log}" for log in logs), sep="\n")
        for name, value in scores.items():
            print(f"{name:{max(map(len, scores))}}  {f'{value:.4f}' if isinstance(value, float) else value}")
