"""Ultralytics' ``data.yaml``, which names the classes and where each split's images lie."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

import yaml

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import ImageFolder
from mmdet_sar_core.files.text import lower_keys, read_names, read_text
from mmdet_sar_core.labels.classes import read_class_file
from mmdet_sar_core.labels.model import LabelledImage, Labels
from mmdet_sar_core.labels.orientation import into_stored_pixels, shown_size
from mmdet_sar_core.labels.text import read_text_boxes

SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def is_data_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _settings(path: Path) -> dict:
    try:
        return lower_keys(yaml.load(read_text(path), yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise InputError(f"{path}: is not valid YAML ({' '.join(str(error).split())}); repair it") from error


def names_splits(path: Path) -> bool:
    return bool(_settings(path).get("train"))


def _place(name: str, roots: Sequence[Path], origin: Path) -> Path:
    name = name.replace("\\", "/")
    # Roboflow writes ../train/images for a folder beside the file.
    spellings = [name[3:], name] if name.startswith("../") else [name]
    found = next((root / each for each in spellings for root in roots if (root / each).exists()), None)
    if found is None:
        raise InputError(f"{origin}: names {name}, which is not in {roots[0]}; correct it, or its `path`")
    return Path(os.path.abspath(found))


def _images(name: str, roots: Sequence[Path], origin: Path) -> list[Path]:
    place = _place(name, roots, origin)
    if place.is_dir():
        return ImageFolder(place).paths
    return [_place(line, [place.parent, *roots], place) for line in read_names(place)]


def _label_file(image: Path) -> Path | None:
    """It lies where the image's last ``images`` folder is called ``labels``, or else beside the image."""
    at = max((index for index, part in enumerate(image.parts[:-1]) if part.lower() == "images"), default=0)
    homes = [Path(*image.parts[:at], name, *image.parts[at + 1 :]) for name in ("labels", "Labels") if at]
    files = (home.with_suffix(suffix) for home in (*homes, image) for suffix in (".txt", ".TXT"))
    return next(filter(Path.is_file, files), None)


def read_data_yaml(path: Path, names: Sequence[str] | None = None) -> dict[str, Labels]:
    """Return the labels of ``train``, and of ``val`` and ``test`` if it names them."""
    settings = _settings(path)
    if not settings.get("train"):
        raise InputError(f"{path}: does not say where the images are; add `train: FOLDER`, or name the labels")
    stated = str(settings.get("path") or ".").replace("\\", "/")
    # A data set that was moved still names its old place.
    roots, parts = [path.parent / stated, path.parent, path.parent / Path(stated).name], {}
    for key, split in SPLIT_KEYS.items():
        places = settings.get(key)
        if not places or places in ("null", "~"):
            continue
        labels = Labels(classes=list(names or read_class_file(path)))
        try:
            listed = [
                image
                for name in ([places] if isinstance(places, str) else places)
                for image in _images(name, roots, path)
            ]
        except InputError:
            # Exports name a test folder whether or not they made one.
            if split == "test":
                continue
            raise
        for image_path in dict.fromkeys(listed):
            with labels.collecting():
                file, size = _label_file(image_path), shown_size(image_path)
                boxes = read_text_boxes(file, "yolo", labels.classes, size, labels) if file else []
                labels.images.append(LabelledImage(image_path, str(file or image_path), boxes, size))
                into_stored_pixels(labels.images[-1])
        parts[split] = labels
    return parts
