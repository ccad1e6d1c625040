"""From what a user names as their data to its labels, images and splits."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Iterable, Sequence

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import ImageFolder, list_files, stem_of
from mmdet_sar_core.files.text import read_image_names
from mmdet_sar_core.labels.classes import unify_classes
from mmdet_sar_core.labels.model import LabelledImage, Labels
from mmdet_sar_core.labels.reader import read_labels
from mmdet_sar_core.labels.ultralytics import SPLIT_KEYS, is_data_yaml, names_splits, read_data_yaml
from mmdet_sar_core.rasters.bands import words_of

_LABEL_FOLDERS = ("labels", "annotations", "labeltxt", "ground_truth")
_IMAGE_FOLDERS = ("images", "jpegimages", "positive_image_set")
_SPLIT_WORDS = {**SPLIT_KEYS, "training": "train"}


def _child(folder: Path, names: Sequence[str]) -> Path | None:
    return next((each for each in sorted(folder.iterdir()) if each.is_dir() and each.name.lower() in names), None)


def _images_near(labels: Path) -> Path:
    home = labels if labels.is_dir() else labels.parent
    found = _child(home, _IMAGE_FOLDERS) or (home if ImageFolder(home).paths else None)
    found = found or _child(home.resolve().parent, _IMAGE_FOLDERS)
    if found is None:
        raise InputError(f"{labels}: has no images in it or beside it; name their folder with --images")
    return found


def _split_in(names: Iterable[str]) -> str | None:
    return next((_SPLIT_WORDS[word] for name in names for word in words_of(name) if word in _SPLIT_WORDS), None)


def _listed_splits(labels: Path) -> dict[str, str]:
    """Map the stems that VOC's lists name to their splits."""
    folder = labels.resolve().parent / "ImageSets" / "Main"
    lists = {split: folder / f"{split}.txt" for split in ("val", "test")}
    return {stem_of(name): split for split, path in lists.items() if path.is_file() for name in read_image_names(path)}


def joined(parts: Iterable[Labels]) -> Labels:
    """Join labels, with each image once."""
    whole, images = Labels(), {}
    for part in parts:
        images.update({image.path: image for image in part.images})
        whole.classes += part.classes
        whole.problems += part.problems
        whole.unlabelled += part.unlabelled
    whole.images = list(images.values())
    unify_classes(whole)
    return whole


def find_splits(
    data: Path, images: Path | None = None, label_format: str | None = None, names: Sequence[str] | None = None
) -> dict[str, Labels]:
    """Read a ``data.yaml``, labels, or a folder that holds either. Images that nothing assigns are in ``train``."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder; check the path")
    described = (
        [path for path in sorted(data.iterdir()) if is_data_yaml(path) and names_splits(path)] if data.is_dir() else []
    )
    if is_data_yaml(data) or len(described) == 1:
        return read_data_yaml(described[0] if described else data, names)

    labels = (_child(data, _LABEL_FOLDERS) if data.is_dir() else None) or data
    images = images or (_child(data, _IMAGE_FOLDERS) or data if labels != data else _images_near(labels))
    files = list_files(labels, frozenset([".json"])) if labels.is_dir() and label_format in (None, "coco") else []
    named = {file: _split_in(reversed(file.relative_to(labels).parts)) for file in files}
    if files and all(named.values()):
        # An export may keep each split's images beside its file, under names that other splits have too.
        read = {file: read_labels(file, file.parent if ImageFolder(file.parent).paths else images) for file in files}
        return {str(split): joined(read[file] for file in files if named[file] == split) for split in named.values()}

    whole, listed = read_labels(labels, images, label_format, names), _listed_splits(labels)
    parts: dict[str, list[LabelledImage]] = {}
    for image in whole.images:
        folders = image.path.parent.parts[len(images.parts) :]
        parts.setdefault(listed.get(stem_of(image.path.name)) or _split_in(folders) or "train", []).append(image)
    training = replace(whole, images=parts.pop("train", []))
    return {"train": training, **{split: Labels(members, whole.classes) for split, members in parts.items()}}
