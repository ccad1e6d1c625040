"""One detection dataset for every label format."""

from __future__ import annotations

import logging
import re
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS
from mmengine.logging import print_log

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import ImageFolder
from mmdet_sar_core.labels import Box, LabelledImage, match_classes, read_class_file, read_labels
from mmdet_sar_core.labels.cutting import reaching, within_tile
from mmdet_sar_core.labels.reader import listed_images
from mmdet_sar_core.labels.splits import copies_among, holdout_part
from mmdet_sar_core.rasters.opening import image_size
from mmdet_sar_core.tiling.windows import region_windows


def _warn(message: str) -> None:
    print_log(message, "current", logging.WARNING)


class ScoredDetDataset(BaseDetDataset):
    """A dataset whose test samples carry their labels."""

    def prepare_data(self, idx: int) -> Any:
        packed = super().prepare_data(idx)
        samples = packed.get("data_samples", []) if self.test_mode and isinstance(packed, dict) else []
        # Test-time augmentation makes a list.
        for sample in samples if isinstance(samples, list) else [samples]:
            # The metric reads these, so that no order of transforms can move the truth.
            sample.set_metainfo({"instances": self.get_data_info(idx)["instances"]})
        return packed


@DATASETS.register_module()
class SARDetDataset(ScoredDetDataset):
    """Images under ``data_prefix["img"]`` with the labels in ``ann_file``, a file or a folder.

    Classes are matched by name to ``metainfo["classes"]``. Images with no objects are kept unless
    ``filter_cfg`` has ``filter_empty_gt``. File arguments are relative to ``data_root``.

    Args:
        label_format: ``coco``, ``voc``, ``yolo``, ``dota``, ``nwpu`` or ``geojson``. By default the files tell.
        label_names: What YOLO's class numbers mean: names, or a file of them.
        class_map: Renames classes of the labels; a class mapped to None is dropped. ``"*"`` is any other.
        image_set: A file that lists the images to take.
        include: Take only images whose file name, less its suffix, this regular expression is found in.
        exclude: Leave such images out.
        without_copies_of: A file that lists images, such as the test set. They and their copies are left out.
        holdout: ``dict(part="train" or "val", fraction=...)`` cuts a validation part, the same in every run.
        regions: For a file name less its suffix, the left, top, width and height of the part to take.
        tile: Serve each image as tiles of at most this side. An object that is less than half in a tile is ignored.
    """

    def __init__(
        self,
        *args: Any,
        label_format: str | None = None,
        label_names: str | Sequence[str] | None = None,
        class_map: Mapping[str, str | None] | None = None,
        image_set: str | None = None,
        include: str | None = None,
        exclude: str | None = None,
        without_copies_of: str | None = None,
        holdout: dict | None = None,
        regions: Mapping[str, Sequence[int]] | None = None,
        tile: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.label_format, self.label_names, self.class_map = label_format, label_names, class_map
        self.image_set, self.include, self.exclude = image_set, include, exclude
        self.without_copies_of, self.holdout = without_copies_of, holdout
        self.regions, self.tile = regions or {}, tile
        super().__init__(*args, **kwargs)

    def _under_root(self, name: str) -> Path:
        return Path(self.data_root or "", name)

    def load_data_list(self) -> list[dict]:
        folder = Path(self.data_prefix.get("img", self.data_prefix.get("img_path", "")))
        names = self.label_names
        if isinstance(names, str):
            names = read_class_file(self._under_root(names))
        image_set = self._under_root(self.image_set) if self.image_set else None
        labels = read_labels(self.ann_file, folder, self.label_format, names, image_set)
        labels.raise_problems()
        if labels.unlabelled:
            _warn(f"Left out {len(labels.unlabelled)} image(s) with no label file, such as {labels.unlabelled[0]}")

        classes = self._metainfo.get("classes") or labels.classes
        # ("ship") is a string, and a common slip for ("ship",).
        classes = self._metainfo["classes"] = (classes,) if isinstance(classes, str) else tuple(classes)
        note = match_classes(labels, classes, self.ann_file, self.class_map)
        if note:
            _warn(note)
        images = self._select(labels.images, folder)
        if not images:
            raise InputError(f"{self.ann_file}: no image is left; check image_set, include, exclude and holdout")
        return self._data_infos(images, {name: index for index, name in enumerate(classes)})

    def _select(self, images: list[LabelledImage], folder: Path) -> list[LabelledImage]:
        if self.include:
            images = [image for image in images if re.search(self.include, image.path.stem)]
        if self.exclude:
            images = [image for image in images if not re.search(self.exclude, image.path.stem)]
        if self.without_copies_of:
            others = listed_images(self._under_root(self.without_copies_of), ImageFolder(folder))
            copies = copies_among(images, others)
            print_log(f"Left out {len(copies)} copies of images in {self.without_copies_of}", "current")
            images = [image for image in images if image.path not in copies]
        if self.holdout:
            images = holdout_part(images, **self.holdout)
        return images

    def _parts(self, name: str, size: tuple[int, int], boxes: list[Box]) -> Iterator[tuple[dict, list[Box]]]:
        """Yield where each sample of an image lies, and its boxes."""
        if not self.tile and name not in self.regions:
            yield {"width": size[0], "height": size[1]}, boxes
            return
        left, top, width, height = region = self.regions.get(name, (0, 0, *size))
        if min(left, top, width - 1, height - 1) < 0 or left + width > size[0] or top + height > size[1]:
            raise InputError(f"{name}: is {size[0]}×{size[1]}, so the region {region} is not inside it; correct it")
        bounds = np.reshape([box[:4] for box in boxes], (-1, 4))
        for window in region_windows(region, self.tile):
            cut = filter(None, (within_tile(boxes[index], window) for index in reaching(bounds, window)))
            seen = [box if share >= 0.5 else box._replace(ignore=True, scored=False) for box, share in cut]
            yield {"window": window.flatten(), "width": window.width, "height": window.height}, seen

    def _instance(self, box: Box, label: int, oriented: bool) -> dict:
        instance = {
            "bbox": list(box[:4]),
            "bbox_label": label,
            "ignore_flag": int(box.ignore and not (box.scored and self.test_mode)),
            "area": (box.x2 - box.x1) * (box.y2 - box.y1) if box.area is None else box.area,
        }
        if oriented and box.outline and not box.outline_strays:
            instance.update(outline=np.array(box.outline), corners=box.turned)
        return instance

    def _data_infos(self, images: list[LabelledImage], label_of: dict[str, int]) -> list[dict]:
        keep_ids = not self.tile and all(image.id is not None for image in images)
        oriented = any(box.tells_direction for image in images for box in image.boxes)
        infos: list[dict] = []
        dropped = []
        for image in images:
            size = image.size or image_size(image.path)
            faults = [box.fault(*size) for box in image.boxes]
            dropped += [box.problem(fault) for box, fault in zip(image.boxes, faults) if fault]
            usable = [box for box, fault in zip(image.boxes, faults) if not fault]
            for place, boxes in self._parts(image.path.stem, size, usable):
                instances = [self._instance(box, label_of[box.name], oriented) for box in boxes]
                number = image.id if keep_ids else len(infos) + 1
                infos.append({"img_id": number, "img_path": str(image.path), **place, "instances": instances})
        if dropped:
            _warn(f"Left out {len(dropped)} box(es); `mmdet-sar data check` lists them. The first: {dropped[0]}")
        return infos

    def filter_data(self) -> list[dict]:
        rules = {} if self.test_mode else self.filter_cfg or {}
        return [
            info
            for info in self.data_list
            if min(info["width"], info["height"]) >= rules.get("min_size", 0)
            and (info["instances"] or not rules.get("filter_empty_gt"))
        ]
