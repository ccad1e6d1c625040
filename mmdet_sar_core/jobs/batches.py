"""What jobs over many scenes share: names, units, ranks, and failures that stop nothing else."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Iterable, Sequence

import numpy as np

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.rasters.bands import Bands, polarisation_of
from mmdet_sar_core.rasters.raster import Raster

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
    names = [
        (source.name if taken[source.name] == 1 else source.as_posix())
        if isinstance(source, Path)
        else f"array_{index}"
        for index, source in enumerate(sources)
    ]
    # A name that is not UTF-8 could be written to no table.
    return [name.encode("utf-8", "backslashreplace").decode() for name in names]


def distinct_stems(names: Sequence[str]) -> list[str]:
    """Name an output after each input. If two would be alike, every name starts with its input's number."""
    stems = [re.sub(r"(?i)\.safe$", "", Path(name).stem) for name in names]
    clash = len({stem.casefold() for stem in stems}) < len(stems)
    return [f"{index}_{stem}" if clash else stem for index, stem in enumerate(stems, 1)]


def unit_options(sources: Sequence[Any], bands: Bands, units: str | None) -> dict[str, Any]:
    """Return the arguments of ``Raster`` for ``--units``, which in a batch is for the files that need it, if any do."""

    def needs_units(source: Any) -> bool:
        with suppress(InputError), Raster(source, bands) as raster:
            return raster.has_data and raster.known_units is None
        return False

    for_some = units and len(sources) > 1 and any(map(needs_units, sources))
    return {"units": None, "assumed_units": units} if for_some else {"units": units}


def announcer(report: Report) -> Callable[[Raster], None]:
    """Say what unit and bands a raster is read as, once for each kind, and what its reader noted."""
    told = set()

    def announce(raster: Raster) -> None:
        part = f", band {','.join(map(str, raster.bands))}" if len(raster.bands) < raster.source.count != 3 else ""
        if any(map(polarisation_of, raster.band_names)):
            part = f", {' and '.join(map(str, raster.band_names))}"
        if raster.has_data and (raster.units_in_words, part) not in told:
            told.add((raster.units_in_words, part))
            report(f"Reading {raster.name} as {raster.units_in_words}{part}")
        for note in raster.source.notes:
            report(f"Note: {note}")

    return announce


class Ranks:
    """The processes that share a batch. By default this one is alone."""

    rank, count = 0, 1

    def own_device(self, device: str | None) -> str | None:
        return device

    def gather(self, outcomes: Iterable[tuple[int, Any]]) -> dict[int, Any]:
        """Give every rank the numbered outcomes of all."""
        return dict(outcomes)
