"""A user's labelled images, split, measured and, if they are large, cut into tiles."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

import numpy as np

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.jobs.batches import Report
from mmdet_sar_core.labels import LabelledImage, Labels, write_coco
from mmdet_sar_core.labels.cutting import TileCutter
from mmdet_sar_core.labels.finding import joined
from mmdet_sar_core.labels.splits import copies_among, cut_validation
from mmdet_sar_core.rasters.bands import Bands
from mmdet_sar_core.rasters.raster import Raster

_MOST_BANDS, _MOST_LOOKED_AT = 16, 200
# As the network sees them.
_LARGEST_WHOLE, _TILE = 2048, 1024


@dataclass
class UserData:
    """``lengths`` are the longer sides of the training boxes. ``radar`` images are not 8-bit pictures."""

    train: list[LabelledImage]
    val: list[LabelledImage]
    classes: list[str]
    channels: int
    radar: bool
    lengths: np.ndarray


def _kind(images: Sequence[LabelledImage], bands: Bands, units: str | None) -> tuple[int, bool]:
    """Return the usual number of bands and whether they are radar, and find a bad image before training."""
    kinds, examples = Counter(), {}  # type: ignore[var-annotated]
    for image in images[:: -(-len(images) // _MOST_LOOKED_AT)]:
        with Raster(image.path, bands, units) as raster:
            raster.require_data()
            if raster.count > _MOST_BANDS:
                raise InputError(f"{image.path}: has {raster.count} bands; choose up to {_MOST_BANDS} with --bands")
            # Asking for the units raises if they are in doubt.
            kind = raster.count, raster.is_radar and bool(raster.band_units)
        kinds[kind] += 1
        examples[kind] = image.path
    (usual, _), *others = kinds.most_common()
    for kind, _ in others:
        if kind[0] not in (1, usual[0]) and (usual[0], kind) != (1, (3, False)):
            raise InputError(
                f"{examples[kind]}: has other bands than {examples[usual]}; choose alike ones with --bands"
            )
    return usual


def _counted(images: Sequence[LabelledImage]) -> list:
    return [box for image in images for box in image.boxes if not box.ignore]


def user_data(
    parts: dict[str, Labels], source: Path, folder: Path, bands: Bands, units: str | None, report: Report
) -> UserData:
    """Split and measure. A ``test`` part is never used. ``folder`` takes the tiles of images too few to split."""
    whole = joined(parts[split] for split in ("train", "val") if split in parts)
    whole.raise_problems()
    whole.report_unusable_boxes()
    if whole.problems:
        report(f"Note: left out {len(whole.problems)} unusable box(es), such as {whole.problems[0]}")
    if whole.unlabelled:
        report(f"Note: left out {len(whole.unlabelled)} image(s) with no label file, such as {whole.unlabelled[0]}")
    for image in whole.images:
        image.boxes = [box for box in image.boxes if image.size and not box.fault(*image.size)]
    if "test" in parts:
        report(f"Leaving the {len(parts['test'].images)} test image(s) alone")
    trained, held = ({image.path for image in parts.get(split, Labels()).images} for split in ("train", "val"))
    # Many a data.yaml names its training folder twice.
    held = set() if held >= trained else held
    train, val = ([image for image in whole.images if (image.path in held) == wanted] for wanted in (False, True))
    if not _counted(train):
        raise InputError(f"{source}: has no labelled object to train on; `mmdet-sar data check` shows what is read")
    channels, radar = _kind(whole.images, bands, units)

    if not _counted(val):
        train += val
        if len(train) < 3:
            side = max(min(_TILE, max(max(image.size or ()) for image in train) // 3), 64)
            cut = Labels(train, whole.classes)
            train = TileCutter(side, 0, 0.5, bands, units).cut(cut, source, folder / "pieces").images
        train, val = cut_validation(train)
        if not _counted(train) or not _counted(val):
            raise InputError(f"{source}: has objects in too few images to hold some out; label more images")
        report(f"Holding out {len(val)} image(s) for validation, from {val[0].path.name} on")
    copies = copies_among(train, [image.path for image in val])
    if len(copies) < len(train):
        train = [image for image in train if image.path not in copies]
    lengths = np.array([max(box.x2 - box.x1, box.y2 - box.y1) for box in _counted(train) or _counted(val)])
    return UserData(train, val, whole.classes, channels, radar, lengths)


def write_part(
    images: list[LabelledImage],
    data: UserData,
    scale: float,
    path: Path,
    bands: Bands,
    units: str | None,
    most_pixels: float = np.inf,
) -> list[LabelledImage]:
    """Write COCO labels at ``path``, of the images or their tiles, thinned evenly to ``most_pixels`` once scaled."""
    side = round(_TILE / scale)
    whole: list[LabelledImage] = []
    large: list[LabelledImage] = []
    for image in images:
        (large if max(image.size or ()) * scale > _LARGEST_WHOLE else whole).append(image)
    if large:
        overlap = int(np.clip(np.percentile(data.lengths, 98), side // 16, side // 2))
        tiles = TileCutter(side, overlap, 0.5, bands, units).cut(
            Labels(large, data.classes), path.parent, path.with_suffix("")
        )
        images = whole + tiles.images
    step = int(sum(np.prod(image.size or ()) for image in images) * scale**2 // most_pixels) + 1
    images = max((images[start::step] for start in range(min(step, 3))), key=lambda part: bool(_counted(part)))
    write_coco(Labels(images, data.classes), path.parent, path)
    return images
