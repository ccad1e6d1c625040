"""Find everything that is wrong with a labelled set."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterable, Mapping, Sequence

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import ImageFolder
from mmdet_sar_core.labels import LabelledImage, Labels, Problem
from mmdet_sar_core.labels.reader import listed_images
from mmdet_sar_core.labels.splits import pixel_digest
from mmdet_sar_core.rasters.raster import Raster

# Labelling tools count pixels from 0 or from 1, so a box may pass the edge by one.
_EDGE_SLACK = 1


@dataclass
class Report:
    images: list[LabelledImage] = field(default_factory=list)
    readable: list[LabelledImage] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    classes: Counter[str] = field(default_factory=Counter)
    kinds: Counter[str] = field(default_factory=Counter)
    splits: Counter[str] = field(default_factory=Counter)

    def summary(self) -> str:
        empty = sum(not image.boxes for image in self.images)
        lines = [f"{len(self.images)} images, {empty} of them with no objects; {sum(self.classes.values())} boxes"]
        for title, counts in (
            ("Boxes by class", self.classes),
            ("Images by kind", self.kinds),
            ("Images by split", self.splits),
        ):
            lines += [f"{title}:", *(f"{count:9}  {name}" for name, count in counts.items())] if counts else []
        return "\n".join(lines)


def listed_splits(files: Sequence[Path], labels: Path, images: Path) -> dict[str, list[Path]]:
    """Read the images of each split: from ``files``, or else from VOC's lists beside the labels."""
    lists = labels.resolve().parent / "ImageSets" / "Main"
    files = files or [path for name in ("train", "val", "test") if (path := lists / f"{name}.txt").is_file()]
    folder = ImageFolder(images)
    distinct = len({file.stem for file in files}) == len(files)
    return {file.stem if distinct else str(file): listed_images(file, folder) for file in files}


def _label_problems(image: LabelledImage, width: int, height: int) -> Iterable[Problem]:
    if image.size not in (None, (width, height)):
        claimed = "×".join(map(str, image.size or ()))
        yield Problem(
            image.origin,
            f"gives the wrong size: {claimed} for {image.path.name}, which is {width}×{height}; correct it",
        )
    seen = set()
    for box in image.boxes:
        fault = box.fault(width, height)
        if not fault and max(-box.x1, -box.y1, box.x2 - width, box.y2 - height) > _EDGE_SLACK:
            fault = f"reaches outside its {width}×{height} image"
        if not fault and box.outline_strays:
            fault = "lies far from its outline"
        if fault or (box[:5], box.outline) in seen:
            yield box.problem(fault or "is listed twice")
        seen.add((box[:5], box.outline))


def _copy_problems(groups: Iterable[list[Path]], splits_of: Mapping[Path, list[str]]) -> Iterable[Problem]:
    for paths in groups:
        named = [f"{path.name} ({', '.join(splits_of[path])})" if path in splits_of else path.name for path in paths]
        if len({split for path in paths for split in splits_of.get(path, ())}) > 1:
            yield Problem(str(paths[0]), f"the same image is in two splits: {' = '.join(named)}; drop it from training")
        elif len(paths) > 1:
            yield Problem(str(paths[0]), f"duplicate images: {' = '.join(named)}; keep one")


def check_data(
    parts: Mapping[str, Labels],
    splits: Mapping[str, Sequence[Path]],
    bands: Sequence[int] | None = None,
    units: str | None = None,
    progress: Callable[[Sequence[LabelledImage]], Iterable[LabelledImage]] = iter,
) -> Report:
    """Read every pixel and box. Without ``splits``, several ``parts`` are the splits."""
    report = Report()
    for labels in parts.values():
        report.images += labels.images
        report.problems += labels.problems
        report.classes.update(dict.fromkeys(labels.classes, 0))
    report.classes.update(box.name for image in report.images for box in image.boxes)
    if not splits and len(parts) > 1:
        splits = {name: [image.path for image in labels.images] for name, labels in parts.items()}
    splits_of = defaultdict(list)
    for name, paths in splits.items():
        for path in dict.fromkeys(paths):
            splits_of[path].append(name)
            report.splits[name] += 1

    same_pixels: dict[bytes, dict[Path, None]] = defaultdict(dict)
    for image in progress(report.images):
        try:
            with Raster(image.path, bands, units) as raster:
                raster.require_data()
                same_pixels[pixel_digest(raster)][image.path] = None
        except InputError as error:
            report.problems.append(Problem(image.origin, f"its image is unreadable: {error}"))
            continue
        report.readable.append(image)
        unit = raster.known_units or "amplitude or intensity (training needs units=...)"
        report.kinds[f"{raster.count} band(s), {raster.source.dtype}, {unit}"] += 1
        report.problems += _label_problems(image, raster.width, raster.height)
    report.problems += _copy_problems(map(list, same_pixels.values()), splits_of)
    return report
