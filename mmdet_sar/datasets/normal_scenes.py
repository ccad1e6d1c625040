"""Scenes for anomaly detection: the MVTec layout, or a plain folder of normal images."""

from __future__ import annotations

import math
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from mmdet.registry import DATASETS
from mmengine.dataset import BaseDataset

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import ImageFolder, images_in
from mmdet_sar_core.filters.tails import check_rate
from mmdet_sar_core.jobs.anomaly_labels import child_folder
from mmdet_sar_core.labels.splits import shuffled
from mmdet_sar_core.rasters.opening import image_size
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.tiling.heat import PIECE
from mmdet_sar_core.tiling.windows import tile_windows

_FEWEST_TO_LEARN = 4
_HELD_OUT_SHARE = 0.2
_MOST_REPEATS = 30


def images_to_hold_out(false_alarms: float) -> int:
    """Of n held-out scores a new one beats the highest with chance 1 / (n + 1), so no lower rate can be promised."""
    check_rate(false_alarms)
    return max(math.ceil(1 / false_alarms - 1 - 1e-9), 1)


def normal_images(root: Path) -> list[Path]:
    """List ``train`` of an MVTec folder, whose other parts must not be learned from, or else all of a folder."""
    train = child_folder(root, "train")
    return images_in(train if train and child_folder(train, "good") else root)


@DATASETS.register_module()
class SceneAnomalyDataset(BaseDataset):
    """One part of the scenes under ``data_root``.

    Args:
        part: ``train`` and ``calibration`` divide the normal images. ``test`` is ``test/*/``, where all but
            ``good`` are anomalous and may have masks in ``ground_truth/``.
        false_alarms: The share of normal images that may raise an alarm. It decides how many are held out.
        times: Passes over the training part in an epoch.
        draws: Repeat the images, up to 30 times, to fill an epoch with this many.
    """

    def __init__(
        self,
        *args: Any,
        part: str = "train",
        false_alarms: float = 0.05,
        times: int = 1,
        draws: int | None = None,
        **kwargs: Any,
    ) -> None:
        if part not in ("train", "calibration", "test"):
            raise InputError(f"part={part!r} is unknown; use 'train', 'calibration' or 'test'")
        self.part, self.false_alarms, self.times, self.draws = part, false_alarms, times, draws
        super().__init__(*args, **kwargs)

    def load_data_list(self) -> list[dict]:
        root = Path(self.data_root)
        if self.part == "test":
            return self._test_images(root)
        needed = images_to_hold_out(self.false_alarms)
        pieces = [piece for path in shuffled(normal_images(root)) for piece in self._pieces(path)]
        if len(pieces) < needed + _FEWEST_TO_LEARN:
            raise InputError(
                f"{root}: has {len(pieces)} normal image(s), and a false-alarm rate of {self.false_alarms:g} needs "
                f"{needed + _FEWEST_TO_LEARN}: {needed} to set the threshold and {_FEWEST_TO_LEARN} to learn from; "
                "add images or raise --false-alarms"
            )
        held_out = max(needed, round(_HELD_OUT_SHARE * len(pieces)))
        if self.part == "calibration":
            return pieces[:held_out]
        learned = pieces[held_out:]
        return list(
            islice(cycle(learned), max(min(self.draws or 0, _MOST_REPEATS * len(learned)), self.times * len(learned)))
        )

    @staticmethod
    def _pieces(path: Path) -> list[dict]:
        whole = {"img_path": str(path), "anomalous": False, "fill_nodata": True}
        width, height = image_size(path)
        if max(width, height) <= 2 * PIECE:
            return [whole]
        with Raster(path) as raster:
            # Of a piece that is mostly nodata, what is filled in would be smears.
            tiles = tile_windows(height, width, PIECE, 0)
            windows = [each for each in tiles if (raster.read(each).count(0) > 0).mean() > 0.25]
        # A stride spreads the held-out pieces over the scene.
        return [{**whole, "window": window.flatten()} for start in range(5) for window in windows[start::5]]

    @staticmethod
    def _test_images(root: Path) -> list[dict]:
        test, truth = child_folder(root, "test"), child_folder(root, "ground_truth")
        if test is None:
            raise InputError(f"{root}: has no test folder; add test/good/ and a folder for each kind of anomaly")
        masks = ImageFolder(truth) if truth else None
        infos = []
        for path in images_in(test):
            kind = path.relative_to(test).parts[0]
            info = {"img_path": str(path), "anomalous": kind.lower() != "good", "fill_nodata": True}
            if masks and info["anomalous"]:
                mask = masks.find(f"{kind}/{path.stem}_mask.png") or masks.find(f"{kind}/{path.name}")
                info["mask_path"] = mask and str(mask)
            infos.append(info)
        return infos
