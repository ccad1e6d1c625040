"""What a model file, safetensors or ONNX, says about itself."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Mapping

from safetensors import safe_open

from mmdet_sar_core.errors import InputError

FORMAT_VERSION = 1
_KEY = "mmdet_sar"


def to_metadata(**description: Any) -> dict[str, str]:
    return {_KEY: json.dumps({"format_version": FORMAT_VERSION, **description})}


def is_safetensors(path: str | Path) -> bool:
    """A model file may have any name. After eight bytes of length, the format starts with JSON."""
    with open(path, "rb") as file:
        return file.read(10)[8:] == b'{"' or str(path).endswith(".safetensors")


def parse_description(metadata: Mapping[str, str], path: str | Path) -> dict[str, Any]:
    """Return what :func:`to_metadata` stored; nothing for others' files."""
    description = json.loads(metadata.get(_KEY, "{}"))
    if description.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format {description['format_version']}, newer than this mmdet-sar reads; upgrade it"
        )
    return description


def read_description(path: str | Path) -> dict[str, Any]:
    with safe_open(str(path), "numpy") as file:
        return parse_description(file.metadata() or {}, path)
