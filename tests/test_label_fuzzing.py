"""A damaged label file gives boxes or an InputError that names it, and never another exception."""

import json
import re

import numpy as np
import pytest
from label_files import FORMATS, write_set

from mmdet_sar.errors import InputError
from mmdet_sar_core.labels import read_labels

SCRAPS = ["", " ", "\n", "-", "1e999", "nan", "-1", "9" * 400, "²", "٣", "\0", "<", ">", "&", '"', ",", "(", "[]", "{}"]
VALUES = [None, True, -1, 0.5, 1e308, 10**400, "", "x", "../x", [], [[]], [1], [None] * 4, ["a"] * 4, {}, {"a": 1}]


def damaged_text(text, rng):
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(rng.integers(1, 4)):
        at, other = rng.integers(len(tokens), size=2)
        tokens[at] = [SCRAPS[other % len(SCRAPS)], tokens[other], tokens[at] * 2][rng.integers(3)]
    return "".join(tokens[: None if rng.random() < 0.9 else at])


def damaged_json(text, rng):
    """Random text is seldom JSON, so this swaps a value and keeps the syntax."""
    content, slots = json.loads(text), []

    def collect(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            slots.append((node, key))
            collect(node[key])

    collect(content)
    node, key = slots[rng.integers(len(slots))]
    if rng.random() < 0.2:
        del node[key]
    else:
        node[key] = VALUES[rng.integers(len(VALUES))]
    return json.dumps(content)


@pytest.mark.parametrize("name", FORMATS)
def test_damage_never_crashes_a_parser(name, rng, tmp_path):
    labels = write_set(tmp_path, name)
    files = [path for path in ([labels] if labels.is_file() else sorted(labels.rglob("*.*"))) if path.stat().st_size]
    refused = 0
    for _ in range(400):
        path = files[rng.integers(len(files))]
        clean = path.read_text("utf-8")
        keeps_syntax = path.suffix.endswith("json") and rng.random() < 0.8
        path.write_text((damaged_json if keeps_syntax else damaged_text)(clean, rng), "utf-8")
        try:
            read = read_labels(labels, tmp_path / "images")
            read.report_unusable_boxes()
            read.raise_problems()
        except InputError as error:
            refused += 1
            assert str(tmp_path) in str(error)  # noqa: PT017
        else:
            assert np.isfinite([box[:4] for image in read.images for box in image.boxes]).all()
        path.write_text(clean, "utf-8")
    assert 0 < refused < 400
