"""Images to despeckle: clean ones that a pipeline adds speckle to, or real scenes."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from mmdet.registry import DATASETS
from mmengine.dataset import BaseDataset

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import images_in
from mmdet_sar_core.labels.splits import shuffled
from mmdet_sar_core.rasters.opening import image_size
from mmdet_sar_core.tiling.windows import region_windows


@DATASETS.register_module()
class SARSpeckleDataset(BaseDataset):
    """The images under ``data_root``, a folder or one file.

    Args:
        share: Take the images from this share of a fixed shuffle to that one, such as (0.6, 0.8).
        variance: Of the speckle that ``AddSARSpeckle`` adds, or that real scenes have. It is 1 / looks.
        regions: For a file name, flat regions as left, top, width and height. By default they are found.
        times: Passes over the images in an epoch.
        part: Left, top, width and height of the part of each image to take.
        tile: Serve that part, or else the image, as tiles of at most this side.
    """

    def __init__(
        self,
        *args: Any,
        share: tuple[float, float] = (0, 1),
        variance: float | None = None,
        regions: Mapping[str, Sequence[Sequence[int]]] | None = None,
        times: int = 1,
        part: Sequence[int] | None = None,
        tile: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.share, self.variance, self.regions, self.times = share, variance, regions or {}, times
        self.part, self.tile = part, tile
        super().__init__(*args, **kwargs)

    def load_data_list(self) -> list[dict]:
        paths = shuffled(images_in(Path(self.data_root)))
        paths = sorted(paths[round(self.share[0] * len(paths)) : round(self.share[1] * len(paths))])
        if not paths:
            raise InputError(f"{self.data_root}: share={self.share} leaves no image; widen it or add images")
        looks = {"looks": 1 / self.variance} if self.variance else {}
        infos = [{"img_path": str(path), "regions": self.regions.get(path.name), **looks} for path in paths]
        if self.part or self.tile:
            infos = [
                {**info, "window": window.flatten()}
                for info, path in zip(infos, paths)
                for window in region_windows(self.part or (0, 0, *image_size(path)), self.tile)
            ]
        return infos * self.times
