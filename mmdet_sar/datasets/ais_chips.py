"""Chips of ships whose true size is known from AIS, as in OpenSARShip."""

from __future__ import annotations

import csv
import re
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.registry import DATASETS

from mmdet_sar.datasets.detection import ScoredDetDataset
from mmdet_sar_core.boxes.outlines import envelope, rectangle, rotation
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.text import number, read_text
from mmdet_sar_core.rasters.opening import open_source

_COLUMNS = ("length_m", "width_m", "x1", "y1", "x2", "y2")
# How much longer and wider than its hull a ship looks, in pixels.
_BLUR = (2.5, 3.3)


def _instance(length: float, width: float, ends: np.ndarray) -> dict:
    (x, y), (across, down) = ends.mean(0), ends[1] - ends[0]
    angle = np.arctan2(down, across)
    # The marked ends lie a pixel and a half farther apart than the hull is long.
    seen = np.add(((length + np.hypot(across, down) - 1.5) / 2, width), _BLUR)
    turns = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    outline = (np.sign(circle) * np.abs(circle) ** 0.7 * seen / 2) @ rotation(angle) + (x, y)
    return {
        "bbox": envelope(outline).tolist(),
        "bbox_label": 0,
        "ignore_flag": 0,
        "outline": outline,
        "corners": rectangle(x, y, seen[0], seen[1], angle),
        "hull": rectangle(x, y, length, width, angle),
    }


@DATASETS.register_module()
class AISChipDataset(ScoredDetDataset):
    """One ship a chip, and one sample for each polarisation.

    ``ann_file`` is a CSV of ``file``, ``length_m``, ``width_m``, and the pixel indices ``x1``, ``y1``, ``x2`` and
    ``y2`` of the ship's ends.

    Args:
        pixel_m: The chips' pixel size in metres.
        include: Take only files whose name this regular expression is found in.
    """

    METAINFO = {"classes": ("ship",)}

    def __init__(self, *args: Any, pixel_m: float = 10.0, include: str = "", **kwargs: Any) -> None:
        self.pixel_m, self.include = pixel_m, include
        super().__init__(*args, **kwargs)

    def load_data_list(self) -> list[dict]:
        infos: list[dict] = []
        rows = csv.DictReader(read_text(Path(self.ann_file)).splitlines())
        for row in rows:
            try:
                name, (length, width, *ends) = row["file"], (number(row[column]) for column in _COLUMNS)
            except (KeyError, ValueError) as error:
                raise InputError(
                    f"{self.ann_file}:{rows.line_num}: needs a file, and numbers in {', '.join(_COLUMNS)}; correct it"
                ) from error
            if re.search(self.include, name):
                ship = _instance(length / self.pixel_m, width / self.pixel_m, np.reshape(ends, (2, 2)) + 0.5)
                with closing(open_source(Path(self.data_prefix["img"], name))) as chip:
                    for band in range(1, chip.count + 1):
                        infos.append(
                            {"img_id": len(infos) + 1, "img_path": chip.name, "bands": (band,), "instances": [ship]}
                        )
        return infos
