"""Errors as one line, and progress."""

from __future__ import annotations

import sys
import warnings
from contextlib import contextmanager
from typing import Iterable, Iterator, Sequence, TypeVar

T = TypeVar("T")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with one line for what a user can put right. Anything else keeps its traceback."""
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
    try:
        yield
    except BrokenPipeError:
        raise
    except Exception as error:
        kind = type(error)
        if not (kind.__module__.startswith("mmdet_sar.") or isinstance(error, OSError)):
            raise
        # A data-loading process sends its whole traceback as the message.
        message = str(error).rpartition(f"{kind.__name__}: ")[2].strip()
        sys.exit(f"Error: {message}")


def progress(items: Sequence[T]) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, "", console=console, transient=True, disable=not console.is_terminal)
