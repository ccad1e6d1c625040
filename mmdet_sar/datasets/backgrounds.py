"""Images with no objects, to train a detector on what it must leave alone."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from mmdet.registry import DATASETS

from mmdet_sar.datasets.detection import ScoredDetDataset
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import images_in
from mmdet_sar_core.rasters.opening import image_size
from mmdet_sar_core.tiling.windows import tile_windows


@DATASETS.register_module()
class SARBackgroundDataset(ScoredDetDataset):
    """Tiles of the images under ``data_root``. They need no labels, and ``LoadSARRaster`` reads them.

    Args:
        tile: Side of a tile.
        include: Take only images whose file name, less its suffix, this regular expression is found in.
        region: Left, top, width and height of the part of each image to take.
    """

    def __init__(
        self, *args: Any, tile: int = 512, include: str = "", region: tuple[int, ...] | None = None, **kwargs: Any
    ) -> None:
        self.tile, self.include, self.region = tile, include, region
        super().__init__(*args, **kwargs)

    def load_data_list(self) -> list[dict]:
        infos: list[dict] = []
        for path in images_in(Path(self.data_root)):
            if re.search(self.include, path.stem):
                left, top, width, height = self.region or (0, 0, *image_size(path))
                for window in tile_windows(height, width, self.tile, 0):
                    place = (left + window.col_off, top + window.row_off, window.width, window.height)
                    infos.append({"img_id": len(infos) + 1, "img_path": str(path), "window": place, "instances": []})
        if not infos:
            raise InputError(f"{self.data_root}: no image's name has {self.include!r}; check include")
        return infos
