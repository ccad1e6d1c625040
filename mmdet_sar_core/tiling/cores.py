"""How many cores there are, and how many of them the calling thread may use."""

from __future__ import annotations

import os
import threading

_own = threading.local()


def available_cores() -> int:
    """Count those that this process may run on, or fewer if ``OMP_NUM_THREADS`` says so."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(int(limit), allowed), 1) if limit.isdigit() else allowed


def give_cores(count: int) -> None:
    _own.count = count


def own_cores() -> int:
    return getattr(_own, "count", None) or available_cores()
