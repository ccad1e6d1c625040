"""Errors as one line, and progress."""

from __future__ import annotations

import signal
import sys
import time
import warnings
from contextlib import contextmanager
from typing import Callable, Iterable, Iterator, Sequence, TypeVar

T = TypeVar("T")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with one line for what a user can put right. Anything else keeps its traceback."""
    warnings.filterwarnings("ignore", "pkg_resources is deprecated|DeprecationWarning: `num_anchors`")
    # By default this signal ends the process at once, and would leave a draft behind.
    usual = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    except BrokenPipeError:
        raise
    except MemoryError:
        sys.exit("Error: out of memory; close other programs, or use a smaller --tile")
    except Exception as error:
        kind = type(error)
        if not (kind.__module__.startswith(("mmdet_sar.", "mmdet_sar_core.")) or isinstance(error, OSError)):
            raise
        # A data-loading process sends its whole traceback as the message.
        message = str(error).rpartition(f"{kind.__name__}: ")[2].strip()
        sys.exit(f"Error: {message}")
    finally:
        signal.signal(signal.SIGTERM, usual)


@contextmanager
def progress_bar() -> Iterator[Callable[[float], None]]:
    """Yield a function that is told the share done. A terminal gets a bar, and a log a line every half minute."""
    printed = time.monotonic()

    def log(share: float) -> None:
        nonlocal printed
        if time.monotonic() > printed + 30:
            printed = time.monotonic()
            print(f"{share:.0%}", file=sys.stderr)

    if not sys.stderr.isatty():
        yield log
        return
    from rich.console import Console
    from rich.progress import Progress

    # rich would send what is printed to its own stream, so a redirected stdout is left alone.
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("", total=1)
        yield lambda share: bar.update(task, completed=share)


def progress(items: Sequence[T]) -> Iterable[T]:
    with progress_bar() as update:
        for done, item in enumerate(items):
            update(done / len(items))
            yield item
