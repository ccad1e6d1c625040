"""Read labels of any format, and pair them with their images."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import ImageFolder, list_files, stem_of
from mmdet_sar_core.files.text import lower_keys, read_image_names, read_json
from mmdet_sar_core.labels.classes import is_class_file, nearby_class_names, unify_classes
from mmdet_sar_core.labels.coco import read_coco
from mmdet_sar_core.labels.geojson import read_geojson
from mmdet_sar_core.labels.model import LabelledImage, Labels
from mmdet_sar_core.labels.orientation import into_stored_pixels, shown_size
from mmdet_sar_core.labels.text import NWPU_CLASSES, read_text_boxes, text_format
from mmdet_sar_core.labels.voc import read_voc

SUFFIXES = {
    "coco": {".json"},
    "voc": {".xml"},
    "yolo": {".txt"},
    "dota": {".txt"},
    "nwpu": {".txt"},
    "geojson": {".geojson", ".json"},
}
_NOT_LABELS = ("readme.txt", "license.txt", "notes.txt", "notes.json", "train.txt", "val.txt", "valid.txt", "test.txt")


def read_labels(
    path: str | Path,
    images: str | Path,
    label_format: str | None = None,
    names: Sequence[str] | None = None,
    image_set: str | Path | None = None,
) -> Labels:
    """Read a label file or a folder of them. What cannot be read is listed in ``problems``.

    Args:
        path: The labels.
        images: The folder that holds the images, at any depth.
        label_format: A key of ``SUFFIXES``. By default the files tell.
        names: What YOLO's class numbers mean. By default a names file near the labels tells.
        image_set: A file that lists the images to take, one a line.
    """
    path, folder = Path(path), ImageFolder(Path(images))
    files = _label_files(path, label_format)
    wanted = None if image_set is None else listed_images(Path(image_set), folder)
    suffix = files[0].suffix.lower()
    if suffix in SUFFIXES["geojson"]:
        labels = _read_json_files(files, folder)
    else:
        label_format = "voc" if suffix == ".xml" else label_format or text_format(files) or "yolo"
        labels = _read_file_per_image(
            files, path if path.is_dir() else path.parent, folder, label_format, names, wanted
        )

    labelled: dict[Path, LabelledImage] = {}
    for image in labels.images:
        if labelled.setdefault(image.path, image) is not image:
            labels.report(image.origin, f"labels {image.path}, as {labelled[image.path].origin} does; keep one")
    if wanted is None:
        # Other folders may hold other splits, so only neighbours of labelled images are looked at.
        homes = {image.parent for image in labelled} if path.is_dir() else set()
        neighbours = [image for image in (folder.paths if homes else ()) if image.parent in homes]
        # An ENVI header beside its labelled data file is the same image.
        wanted = [*labelled, *(image for image in neighbours if image.with_suffix("") not in labelled)]
    labels.images = []
    failed = {stem_of(Path(problem.origin).stem) for problem in labels.problems}
    for image_path in dict.fromkeys(wanted):
        if image_path in labelled:
            labels.images.append(labelled[image_path])
        elif stem_of(image_path.name) in failed:
            continue
        elif label_format == "yolo":
            # By YOLO's convention an image with no file has no objects.
            labels.images.append(LabelledImage(image_path, str(image_path)))
        elif image_set is None:
            labels.unlabelled.append(image_path)
        else:
            labels.report(image_set, f"lists {image_path.name}, which has no labels in {path}; add them or remove it")
    unify_classes(labels)
    for image in labels.images:
        into_stored_pixels(image)
    return labels


def listed_images(image_set: Path, folder: ImageFolder) -> list[Path]:
    paths = []
    for name in read_image_names(image_set):
        found = folder.find(name)
        if found is None:
            raise InputError(
                f"{image_set}: lists {name}, which is not in {folder.root}; add the image or remove the line"
            )
        paths.append(found)
    if not paths:
        raise InputError(f"{image_set}: lists no image; write one name a line")
    return paths


def _label_files(path: Path, label_format: str | None) -> list[Path]:
    if label_format is not None and label_format not in SUFFIXES:
        raise InputError(f"the label format {label_format!r} is unknown; use one of {', '.join(SUFFIXES)}")
    if not path.exists():
        raise InputError(f"{path}: no such label file or folder; check the path (configs look under $MMDET_SAR_DATA)")
    suffixes = frozenset(SUFFIXES[label_format] if label_format else set().union(*SUFFIXES.values()))
    if path.is_dir():
        files = [
            file
            for file in list_files(path, suffixes)
            if not (is_class_file(file) or file.name.lower() in _NOT_LABELS or file.name.lower().endswith(".aux.xml"))
        ]
    else:
        files = [path] if path.suffix.lower() in suffixes else []
    if not files:
        raise InputError(f"{path}: holds no labels; they are files ending in {', '.join(sorted(suffixes))}")
    kinds = sorted({file.suffix.lower().replace("geo", "") for file in files})
    if len(kinds) > 1:
        raise InputError(f"{path}: mixes {' and '.join(kinds)} files; choose with --format (label_format=...)")
    return files


def _missing_image(origin: object, name: object, folder: ImageFolder) -> InputError:
    return InputError(f"{origin}: its image {name} is missing from {folder.root}; add the image or remove the label")


def _read_json_files(files: Sequence[Path], folder: ImageFolder) -> Labels:
    labels = Labels()
    for file in files:
        content = lower_keys(read_json(file))
        if "images" not in content:
            # Named after an image, it labels that one; a lone file labels them all.
            scene = folder.find(file.stem)
            with labels.collecting():
                if scene is None and len(files) > 1:
                    raise _missing_image(file, file.stem, folder)
                labels.images += read_geojson(content, file, [scene] if scene else folder.paths, labels)
        elif len(files) > 1:
            raise InputError(
                f"{file.parent}: holds several JSON files, which may be splits; name one, such as {file.name}"
            )
        else:
            labels = read_coco(content, file)
            stated, labels.images = labels.images, []
            for image in stated:
                with labels.collecting():
                    found = folder.find(str(image.path))
                    if found is None:
                        raise _missing_image(image.origin, image.path, folder)
                    image.path = found
                    labels.images.append(image)
    return labels


def _read_file_per_image(
    files: Sequence[Path],
    root: Path,
    folder: ImageFolder,
    label_format: str,
    names: Sequence[str] | None,
    wanted: Sequence[Path] | None,
) -> Labels:
    labels = Labels()
    if label_format in ("yolo", "nwpu"):
        labels.classes = list(NWPU_CLASSES if label_format == "nwpu" else names or nearby_class_names(root))
    stems = {stem_of(path.name) for path in wanted or ()}
    for file in files:
        if wanted is not None and stem_of(file.stem) not in stems:
            continue
        with labels.collecting():
            # The file's own name comes first: the name inside VOC files is often stale.
            found = folder.find(os.path.splitext(file.relative_to(root))[0])
            image = read_voc(file, labels) if label_format == "voc" else LabelledImage(Path(), str(file))
            found = found or (folder.find(str(image.path)) if image.path.name else None)
            if found is None:
                raise _missing_image(file, file.stem, folder)
            image.path = found
            if label_format != "voc":
                image.size = shown_size(found)
                image.boxes = read_text_boxes(file, label_format, labels.classes, image.size, labels)
            labels.images.append(image)
    return labels
