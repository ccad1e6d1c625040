"""What jobs over many scenes share: names, the ranks of torchrun, and failures that stop nothing else."""

from __future__ import annotations

import os
from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import Any, Callable, Iterable, Sequence

import numpy as np
import torch.distributed

from mmdet_sar.errors import InputError
from mmdet_sar.io.raster import Raster

Report = Callable[[str], None]
"""Is told what a person would want to know, a line at a time."""


class BatchError(InputError):
    """Some inputs failed. The others were finished and written, and their records are in ``results``."""

    def __init__(self, failures: Sequence[InputError], total: int, results: list[dict]) -> None:
        super().__init__("\n".join([f"{len(failures)} of {total} inputs failed:", *map(str, failures)]))
        self.failures, self.results = failures, results


def raise_failures(outcomes: Sequence[Any], results: list[dict]) -> None:
    failures = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
    if failures:
        raise failures[0] if len(outcomes) == 1 else BatchError(failures, len(outcomes), results)


def scene_names(sources: Sequence[Path | np.ndarray]) -> list[str]:
    """Call a file by its name, or by its path if another has that name."""
    taken = Counter(source.name for source in sources if isinstance(source, Path))
    return [
        (source.name if taken[source.name] == 1 else source.as_posix())
        if isinstance(source, Path)
        else f"array_{index}"
        for index, source in enumerate(sources)
    ]


def unit_announcer(report: Report) -> Callable[[Raster], None]:
    """Say what unit and bands a raster is read as, once for each kind."""
    told = set()

    def announce(raster: Raster) -> None:
        part = f", band {','.join(map(str, raster.bands))}" if len(raster.bands) < raster.source.count != 3 else ""
        if raster.has_data and (raster.units, part) not in told:
            told.add((raster.units, part))
            report(f"Reading {raster.name} as {raster.units}{part}")

    return announce


class Ranks:
    """The processes that torchrun started, if they are to write one ``output``; or else this one alone."""

    def __init__(self, output: str | Path | None) -> None:
        self.output = str(output)
        self.rank, self.count = (
            (int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))) if output else (0, 1)
        )

    def own_device(self, device: str | None) -> str | None:
        if device is None and self.count > 1 and torch.cuda.is_available():
            return f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
        return device

    def gather(self, outcomes: Iterable[tuple[int, Any]]) -> dict[int, Any]:
        """Give every rank the numbered outcomes of all."""
        if self.count == 1:
            return dict(outcomes)
        # One rank may have a scene more to do, and a scene can take long.
        patience, joined = timedelta(days=1), torch.distributed.is_initialized()
        if not joined:
            torch.distributed.init_process_group("gloo", timeout=patience)
        group: Any = torch.distributed.new_group(backend="gloo", timeout=patience)
        parts: list[Any] = [None] * self.count
        torch.distributed.all_gather_object(parts, (self.output, dict(outcomes)), group)
        torch.distributed.destroy_process_group(group if joined else None)
        if any(output != self.output for output, _ in parts):
            raise InputError(f"{self.output}: other ranks name another output; give every rank the same command")
        return {index: outcome for _, part in parts for index, outcome in part.items()}
