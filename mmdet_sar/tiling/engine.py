"""The one engine that runs a model over scenes of any size and number."""

from __future__ import annotations

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, Callable, Iterable, Iterator, Optional, Protocol, Sequence

import numpy as np
import torch
from rasterio.windows import Window

from mmdet_sar.errors import InputError

Progress = Optional[Callable[[float], None]]
"""Is told the share of the work that is done."""

_WORKERS = 2
_CPU_BATCH_PIXELS, _GPU_BATCH_PIXELS = 2**19, 2**22
_MANY_SCENES = 32


class SceneJob(Protocol):
    """One scene's part in a run. Both methods are called from the caller's thread."""

    windows: list[Window]

    def read(self, window: Window) -> Any:
        """Return what the model needs of a tile, or None to skip it."""

    def gather(self, results: Iterator[tuple[Window, Any]]) -> Any:
        """Join the tiles' results, which come in order, with None for a skipped tile."""


@dataclass
class _Tile:
    scene: int
    files: ExitStack
    job: SceneJob | None = None
    window: Window | None = None
    inputs: Any = None
    result: Any = None
    error: InputError | None = None


def _read_tiles(sources: Sequence[Any], start: Callable[[Any, ExitStack], SceneJob], opened: set) -> Iterator[_Tile]:
    for index, source in enumerate(sources):
        files = ExitStack()
        opened.add(files)
        try:
            job = start(source, files)
            for window in job.windows:
                yield _Tile(index, files, job, window, job.read(window))
        except InputError as error:
            yield _Tile(index, files, error=error)


def _batches(tiles: Iterable[_Tile], pixels: int) -> Iterator[list[_Tile]]:
    """Group neighbours of one size. A skipped tile goes alone."""
    for size, alike in groupby(tiles, lambda tile: tile.inputs is not None and tile.window.flatten()[2:]):  # type: ignore[union-attr]
        batch = []
        for tile in alike:
            batch.append(tile)
            if not size or (len(batch) + 1) * np.prod(size) > pixels or len(batch) == 64:
                yield batch
                batch = []
        if batch:
            yield batch


@contextmanager
def _workers(device: torch.device) -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """Two tiles on half the cores each are faster than all cores on one. More would multiply the memory."""
    threads = torch.get_num_threads()
    count = min(threads, _WORKERS) if device.type == "cpu" else _WORKERS
    try:
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(max(threads // count, 1),)) as pool:
            yield pool, count
    finally:
        torch.set_num_threads(threads)


def _computed(
    tiles: Iterable[_Tile], compute: Callable[[list], Iterable], device: torch.device, scenes: int
) -> Iterator[_Tile]:
    """Read ahead of the workers by a bounded number of batches, and yield in order."""

    @torch.no_grad()
    def work(batch: list[_Tile]) -> list[_Tile]:
        if batch[0].inputs is not None:
            for tile, result in zip(batch, compute([tile.inputs for tile in batch])):
                tile.inputs, tile.result = None, result
        return batch

    # On a CPU batches pay only for many small chips, and they make the last digit depend on a tile's neighbours.
    on_cpu = _CPU_BATCH_PIXELS if scenes >= _MANY_SCENES else 0
    batches = _batches(tiles, on_cpu if device.type == "cpu" else _GPU_BATCH_PIXELS)
    held: list[_Tile] = []
    with _workers(device) as (pool, count):
        pending: deque[Future] = deque()
        # In pairs, so that an odd last batch is left over, to be done on all the cores.
        for batch in batches:
            if not held:
                held = batch
                continue
            pending += [pool.submit(work, held), pool.submit(work, batch)]
            held = []
            while len(pending) > count:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    if held:
        yield from work(held)


def run_scenes(
    sources: Sequence[Any],
    start: Callable[[Any, ExitStack], SceneJob],
    compute: Callable[[list], Iterable],
    device: torch.device,
    progress: Progress = None,
) -> Iterator[Any]:
    """Yield, for each source, what its job gathered, or the ``InputError`` that stopped it.

    ``start`` opens a source, with its files in the stack. ``compute`` maps a batch of tiles of one size to their
    results, in worker threads. Tiles of all scenes share the workers, so small chips keep every core busy too.
    """

    def results(tiles: Iterable[_Tile]) -> Iterator[tuple[Window, Any]]:
        for done, tile in enumerate(tiles, 1):
            if tile.error or tile.job is None:
                raise tile.error or AssertionError
            if progress:
                progress((tile.scene + done / len(tile.job.windows)) / len(sources))
            yield tile.window, tile.result

    opened: set[ExitStack] = set()
    try:
        with closing(_computed(_read_tiles(sources, start, opened), compute, device, len(sources))) as computed:  # type: ignore[type-var]
            for tiles in (group for _, group in groupby(computed, lambda tile: tile.scene)):
                first = next(tiles)
                try:
                    outcome = first.job.gather(results(chain([first], tiles))) if first.job else first.error
                except InputError as error:
                    outcome = error
                    # Read no further, and let the tiles that were read ahead pass.
                    first.job.windows.clear()  # type: ignore[union-attr]
                    deque(tiles, 0)
                first.files.close()
                opened.remove(first.files)
                yield outcome
    finally:
        for files in opened:
            files.close()


def run_scene(job: SceneJob, compute: Callable[[list], Iterable], device: torch.device, progress: Progress) -> Any:
    """Run one job that is already open, and raise its error."""
    (outcome,) = run_scenes([job], lambda job, files: job, compute, device, progress)
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
