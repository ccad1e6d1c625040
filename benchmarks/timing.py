"""Side-by-side timing, printed as Markdown."""

from __future__ import annotations

import platform
import statistics
import time
from typing import Callable, Mapping, Sequence

import torch


def race(entrants: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Return median milliseconds. Entrants take turns, after one turn to warm up, so that drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(rounds + 1):
        for name, run in entrants.items():
            start = time.perf_counter()
            run()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def passes(forward: Callable[[], torch.Tensor], leaves: Sequence[torch.Tensor]) -> dict[str, Callable[[], object]]:
    """Return the two things to time: ``forward`` alone, and with the gradients of ``leaves``."""
    with torch.no_grad():
        gradient = torch.randn_like(forward())
    return {
        "forward": torch.no_grad()(forward),
        "forward + backward": lambda: torch.autograd.grad(forward(), leaves, gradient),
    }


def header(*columns: str) -> None:
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, {platform.machine()}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
