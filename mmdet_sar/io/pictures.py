"""Pictures for people: readable rasters, boxes, sheets and plots."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Sequence

import cv2
import numpy as np

from mmdet_sar.io.atomic import check_suffix, whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
GREEN, YELLOW, RED = (60, 230, 90), (255, 210, 40), (255, 60, 60)


def to_picture(scaled: np.ndarray) -> np.ndarray:
    """Stretch (H, W, C) scaled values to 8-bit RGB: one band grey, two as red and green, else the first three."""
    bands = scaled[..., :3].astype(np.float32)
    if bands.shape[2] == 2:
        bands = np.dstack([bands, bands.mean(2)])
    step = max(1, max(bands.shape[:2]) // 512)
    sample = bands[::step, ::step]
    # Well above the mean, so that empty sea stays grey rather than turning white.
    top = max(float(np.percentile(sample, 99.9)), min(2.5 * float(sample.mean()), 255), 1e-6)
    picture = (np.clip(bands / top, 0, 1) * 255).astype(np.uint8)
    return np.broadcast_to(picture, (*picture.shape[:2], 3)).copy()


def draw_boxes(
    picture: np.ndarray, boxes: np.ndarray, colour: tuple[int, int, int], captions: Sequence[str] = ()
) -> None:
    """Draw (N, 4) corners, with ASCII captions, into an RGB picture."""
    for index, (x1, y1, x2, y2) in enumerate(np.clip(boxes, -1e6, 1e6).round().astype(int).tolist()):
        cv2.rectangle(picture, (x1, y1), (x2, y2), colour)
        if captions:
            cv2.putText(
                picture, captions[index], (x1, max(y1 - 3, 9)), cv2.FONT_HERSHEY_SIMPLEX, 0.35, colour, 1, cv2.LINE_AA
            )


def heat_overlay(picture: np.ndarray, heat: np.ndarray, threshold: float) -> np.ndarray:
    """Tint an RGB picture: clear at the map's median, yellow near ``threshold``, and red above it."""
    floor = min(float(np.median(heat)), threshold - 1e-6)
    share = np.clip((heat - floor) / (threshold - floor), 0, 1)[..., None]
    colour = np.where((heat > threshold)[..., None], RED, YELLOW)
    return (picture + 0.6 * share**3 * (colour - picture)).astype(np.uint8)


def sheet(pictures: Sequence[np.ndarray], columns: int, gap: int = 4) -> np.ndarray:
    """Lay RGB pictures out in rows."""
    columns = min(columns, len(pictures))
    height, width = (max(picture.shape[axis] for picture in pictures) + gap for axis in (0, 1))
    canvas = np.full((-(-len(pictures) // columns) * height + gap, columns * width + gap, 3), 255, np.uint8)
    for index, picture in enumerate(pictures):
        top, left = index // columns * height + gap, index % columns * width + gap
        canvas[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return canvas


def read_picture(path: Path) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR))[..., ::-1]


def new_figure(width: float, height: float) -> Figure:
    """Make a figure, in inches, that needs no display and leaves pyplot's state alone."""
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=110, constrained_layout=True)


def save_picture(picture: np.ndarray | Figure, path: str | Path) -> None:
    check_suffix(path, PICTURE_SUFFIXES)
    with whole_file(path) as draft:
        if isinstance(picture, np.ndarray):
            draft.write_bytes(cv2.imencode(draft.suffix.lower(), picture[..., ::-1])[1].tobytes())
        else:
            picture.savefig(draft)
