"""Pictures of a labelled set."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Sequence

import cv2
import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.labels import LabelledImage
from mmdet_sar_core.pictures.drawing import GREEN, YELLOW, draw_boxes, new_figure, sheet, shown_name, titled, to_picture
from mmdet_sar_core.pictures.overviews import scaled_for_the_eye
from mmdet_sar_core.rasters.raster import Raster

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CELL, _CELLS, _LARGEST_VIEW = 320, 20, 1536


def size_plot(images: Sequence[LabelledImage]) -> Figure:
    by_class = defaultdict(list)
    for box in (box for image in images for box in image.boxes if box.x2 > box.x1 and box.y2 > box.y1):
        by_class[box.name].append((box.x2 - box.x1, box.y2 - box.y1))
    figure = new_figure(11, 5)
    scatter, histogram = figure.subplots(1, 2)
    scatter.set(xlabel="width (pixels)", ylabel="height (pixels)", title="Box sizes")
    histogram.set(xlabel="longer side (pixels)", ylabel="boxes")
    if by_class:
        for index, (name, sizes) in enumerate(by_class.items(), 1):
            # The default font has no CJK glyphs, and $ would start a formula.
            label = shown_name(name, index).replace("$", r"\$")
            scatter.loglog(*np.transpose(sizes), ".", markersize=4, alpha=0.5, label=f" {label} ({len(sizes)})")
        scatter.legend(fontsize=8)
        longer = np.concatenate([np.max(sizes, 1) for sizes in by_class.values()])
        histogram.hist(longer, 50)
        histogram.set_title(f"From {longer.min():.0f} to {longer.max():.0f} pixels, median {np.median(longer):.0f}")
    return figure


def _thumbnail(image: LabelledImage, bands: Sequence[int] | None, units: str | None) -> np.ndarray:
    boxes = np.array([box[:4] for box in image.boxes]).reshape(-1, 4)
    # Only for the eye, so an unknown unit need not stop the check.
    with Raster(image.path, bands, units, assumed_units="amplitude") as raster:
        # Shrunk whole, a large scene would show no object; show the part around its first.
        extent = np.array([raster.width, raster.height])
        view = np.minimum(extent, _LARGEST_VIEW)
        centre = (boxes[0, :2] + boxes[0, 2:]) / 2 if len(boxes) else extent / 2
        corner = np.clip(centre - view / 2, 0, extent - view).astype(int)
        scaled = scaled_for_the_eye(raster, Window(*corner.tolist(), *view.tolist()))
    zoom = _CELL / view.max()
    picture = cv2.resize(
        to_picture(scaled), np.maximum(view * zoom, 1).astype(int).tolist(), interpolation=cv2.INTER_AREA
    )
    boxes = (np.reshape([box.turned for box in image.boxes], (-1, 4, 2)) - corner) * zoom
    ignored = np.array([box.ignore for box in image.boxes], bool)
    draw_boxes(picture, boxes[ignored], YELLOW)
    # In a crowd, captions would hide the objects, so each class is named once.
    names = [box.name for box in image.boxes if not box.ignore]
    first = [names.index(name) for name in dict.fromkeys(names)]
    draw_boxes(picture, boxes[~ignored], GREEN)
    draw_boxes(picture, boxes[~ignored][first], GREEN, [names[index] for index in first])
    return titled(
        np.pad(picture, ((0, 0), (0, _CELL - picture.shape[1]), (0, 0)), constant_values=255), image.path.name
    )


def contact_sheet(
    images: Sequence[LabelledImage], bands: Sequence[int] | None = None, units: str | None = None
) -> np.ndarray:
    """Draw images from all through the set with their boxes: green, or yellow if ignored."""
    chosen = np.unique(np.linspace(0, len(images) - 1, _CELLS).astype(int))
    return sheet([_thumbnail(images[index], bands, units) for index in chosen], columns=5)
