"""The one engine that runs a model over scenes of any size and number."""

from __future__ import annotations

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import Any, Callable, Iterable, Iterator, Optional, Protocol, Sequence

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.tiling.cores import available_cores, give_cores

Progress = Optional[Callable[[float], None]]
"""Is told the share of the work that is done."""

# Each worker holds a tile's activations, up to half a gigabyte.
_MOST_WORKERS, _GPU_WORKERS = 32, 4
_CPU_BATCH_PIXELS, _GPU_BATCH_PIXELS = 2**18, 2**22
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


def _computed(
    tiles: Iterable[_Tile], compute: Callable[[list], Iterable], on_gpu: bool, scenes: int
) -> Iterator[_Tile]:
    """Read ahead of the workers by a bounded number of batches, and yield in order."""

    def work(batch: list[_Tile]) -> list[_Tile]:
        if batch[0].inputs is not None:
            for tile, result in zip(batch, compute([tile.inputs for tile in batch])):
                tile.inputs, tile.result = None, result
        return batch

    # On a CPU batches pay only for many small chips, and they make the last digit depend on a tile's neighbours.
    on_cpu = _CPU_BATCH_PIXELS if scenes >= _MANY_SCENES else 0
    batches, cores = _batches(tiles, _GPU_BATCH_PIXELS if on_gpu else on_cpu), available_cores()
    # A tile to each core is faster than all cores on each tile, unless there are fewer tiles than cores.
    first = list(islice(batches, _GPU_WORKERS if on_gpu else min(cores, _MOST_WORKERS)))
    workers = max(len(first), 1)
    with ThreadPoolExecutor(workers, initializer=give_cores, initargs=(max(cores // workers, 1),)) as pool:
        pending: deque[Future] = deque()
        try:
            for batch in chain(first, batches):
                pending.append(pool.submit(work, batch))
                while len(pending) > 2 * workers or (pending and pending[0].done()):
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            for left_over in pending:
                left_over.cancel()


def run_scenes(
    sources: Sequence[Any],
    start: Callable[[Any, ExitStack], SceneJob],
    compute: Callable[[list], Iterable],
    on_gpu: bool = False,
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
        with closing(_computed(_read_tiles(sources, start, opened), compute, on_gpu, len(sources))) as computed:  # type: ignore[type-var]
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


def run_scene(job: SceneJob, compute: Callable[[list], Iterable], on_gpu: bool, progress: Progress) -> Any:
    """Run one job that is already open, and raise its error."""
    (outcome,) = run_scenes([job], lambda job, files: job, compute, on_gpu, progress)
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
