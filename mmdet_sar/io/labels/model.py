"""Labels in one form, whatever their format."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, NamedTuple

from mmdet_sar.errors import InputError
from mmdet_sar.io.labels.files import image_size


class Box(NamedTuple):
    """An upright box in pixels from the image's top left corner. ``origin`` is its file and line.

    ``ignore`` marks a crowd or a difficult object, which counts neither as found nor as missed.
    """

    x1: float
    y1: float
    x2: float
    y2: float
    name: str
    origin: str = ""
    ignore: bool = False
    area: float | None = None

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
