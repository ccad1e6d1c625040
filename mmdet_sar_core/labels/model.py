"""Labels in one form, whatever their format."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Optional, Tuple

import numpy as np

from mmdet_sar_core.boxes.outlines import area, envelope, rectangle, turned_box, upright_corners
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.rasters.opening import image_size

Points = Optional[Tuple[Tuple[float, float], ...]]


def as_points(points: Any) -> Points:
    """Take x and y, flat or in pairs. Too few to enclose anything give None."""
    pairs = np.reshape(np.asarray(points, float), (-1, 2))
    return tuple(map(tuple, pairs.tolist())) if area(pairs) else None


class Box(NamedTuple):
    """An upright box in pixels from the image's top left corner. ``origin`` is its file and line.

    ``ignore`` marks a crowd or a difficult object, which counts neither as found nor as missed.
    ``outline`` is the object's polygon or turned box, and ``corners`` a turned box that is stated beside a polygon.
    A ``scored`` box is ignored in training only, as pycocotools takes no notice of an ``ignore`` key.
    """

    x1: float
    y1: float
    x2: float
    y2: float
    name: str
    origin: str = ""
    ignore: bool = False
    area: float | None = None
    outline: Points = None
    corners: Points = None
    scored: bool = False

    @classmethod
    def around(cls, points: Any, name: str, origin: str = "", ignore: bool = False) -> Box:
        x1, y1, x2, y2 = envelope(np.reshape(np.asarray(points, float), (-1, 2))).tolist()
        return cls(x1, y1, x2, y2, name, origin, ignore, outline=as_points(points))

    @property
    def turned(self) -> np.ndarray:
        """The (4, 2) corners of the turned box; with no outline, those of the upright one."""
        if self.corners:
            return np.array(self.corners)
        return rectangle(*turned_box(np.array(self.outline))) if self.outline else upright_corners(np.array(self[:4]))

    @property
    def tells_direction(self) -> bool:
        """Many tools write an upright box out as a polygon, which says nothing more."""
        filled = (self.x2 - self.x1) * (self.y2 - self.y1)
        return self.outline is not None and area(np.array(self.outline)) < 0.995 * filled

    @property
    def outline_strays(self) -> bool:
        """Whether the outline is of something else, as when boxes were rescaled and polygons were not."""
        slack = 2 + 0.25 * max(self.x2 - self.x1, self.y2 - self.y1)
        return self.outline is not None and bool(np.abs(envelope(np.array(self.outline)) - self[:4]).max() > slack)

    def fault(self, width: int, height: int) -> str | None:
        """Say why the box cannot be an object of an image of this size, if it cannot."""
        if self.x2 <= self.x1 or self.y2 <= self.y1:
            return "is empty"
        if self.x2 <= 0 or self.y2 <= 0 or self.x1 >= width or self.y1 >= height:
            return f"lies outside its {width}×{height} image"
        return None

    def problem(self, fault: str) -> Problem:
        corners = ", ".join(f"{value:g}" for value in self[:4])
        return Problem(self.origin, f"the box ({corners}) {fault}; correct or remove it")


@dataclass
class LabelledImage:
    """``size`` is the width and height that the labels claim, if they claim any."""

    path: Path
    origin: str
    boxes: list[Box] = field(default_factory=list)
    size: tuple[int, int] | None = None
    id: int | None = None
    in_stored_pixels: bool = False


class Problem(NamedTuple):
    origin: str
    text: str

    def __str__(self) -> str:
        return f"{self.origin}: {self.text}"


@dataclass
class Labels:
    """``classes`` are those that the labels declare or use. ``problems`` is what could not be read.

    ``unlabelled`` are images left out because they have no label file.
    """

    images: list[LabelledImage] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    unlabelled: list[Path] = field(default_factory=list)

    def report(self, origin: object, text: str) -> None:
        self.problems.append(Problem(str(origin), text))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keep an error, which starts with its file, as a problem, and go on."""
        try:
            yield
        except InputError as error:
            origin, _, text = str(error).partition(": ")
            self.report(origin, text)

    def report_unusable_boxes(self) -> None:
        for image in self.images:
            with self.collecting():
                size = image.size = image.size or image_size(image.path)
                self.problems += [box.problem(fault) for box in image.boxes if (fault := box.fault(*size))]

    def raise_problems(self) -> None:
        if self.problems:
            others = len(self.problems) - 1
            raise InputError(
                f"{self.problems[0]}" + (f" (`mmdet-sar data check` lists {others} more)" if others else "")
            )
