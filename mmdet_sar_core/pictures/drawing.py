"""Pictures for people: readable rasters, boxes, sheets and plots."""

from __future__ import annotations

import io
import struct
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Sequence

import cv2
import numpy as np

from mmdet_sar_core.boxes.outlines import upright_corners
from mmdet_sar_core.files.atomic import check_suffix, whole_file
from mmdet_sar_core.files.listing import PICTURE_MARK, PICTURE_SUFFIXES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GREEN, YELLOW, RED = (60, 230, 90), (255, 210, 40), (255, 60, 60)
_LINE = 14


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
    """Draw (N, 4) upright boxes or (N, K, 2) outlines, with any captions, into an RGB picture."""
    outlines = upright_corners(boxes) if boxes.ndim == 2 else boxes
    for index, outline in enumerate(np.clip(outlines - 0.5, -1e6, 1e6)):
        cv2.polylines(picture, [(outline * 16).round().astype(np.int32)], True, colour, 1, cv2.LINE_AA, 4)
        if captions:
            x, y = outline.min(0).round().astype(int).tolist()
            _write(picture, captions[index], x, y - _LINE, colour)


def _write(picture: np.ndarray, text: str, left: int, top: int, colour: tuple[int, int, int]) -> None:
    """Write on a dark ground, moved to lie within the picture. The font has only ASCII."""
    text = text.encode("ascii", "replace").decode()
    width = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.4, 1)[0][0] + 2
    left, top = max(min(left, picture.shape[1] - width), 0), max(min(top, len(picture) - _LINE), 0)
    picture[top : top + _LINE, left : left + width] //= 4
    cv2.putText(picture, text, (left + 1, top + _LINE - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA)


def titled(picture: np.ndarray, title: str) -> np.ndarray:
    """Put a line of text above an RGB picture. A long one loses its start, since names differ at their ends."""
    bar, room = np.zeros((_LINE, *picture.shape[1:]), np.uint8), max(picture.shape[1] // 7, 4)
    _write(bar, title if len(title) <= room else f"..{title[2 - room :]}", 0, 0, (255, 255, 255))
    return np.vstack([bar, picture])


def shown_name(name: str, number: int) -> str:
    return name if name.isascii() else f"class {number}"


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


def _marked(encoded: bytes) -> bytes:
    """Put a comment after the header, by which a later run over the folder knows that this is no scene."""
    if encoded.startswith(b"\x89PNG"):
        chunk = b"tEXtComment\0" + PICTURE_MARK
        return (
            encoded[:33]
            + struct.pack(">I", len(chunk) - 4)
            + chunk
            + struct.pack(">I", zlib.crc32(chunk))
            + encoded[33:]
        )
    return encoded[:20] + b"\xff\xfe" + struct.pack(">H", len(PICTURE_MARK) + 2) + PICTURE_MARK + encoded[20:]


def save_picture(picture: np.ndarray | Figure, path: str | Path) -> None:
    check_suffix(path, PICTURE_SUFFIXES)
    suffix, encoded = Path(path).suffix.lower(), io.BytesIO()
    if isinstance(picture, np.ndarray):
        encoded.write(cv2.imencode(suffix, picture[..., ::-1])[1].tobytes())
    else:
        picture.savefig(encoded, format=suffix[1:])
    with whole_file(path) as draft:
        draft.write_bytes(_marked(encoded.getvalue()))
