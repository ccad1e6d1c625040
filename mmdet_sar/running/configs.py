"""Find and load configs by path or by shipped name."""

from __future__ import annotations

from copy import deepcopy
from pathlib import Path

from mmengine.config import Config

from mmdet_sar_core.files.shipped import config_file


def find_config(name: str | Path) -> str:
    return str(name) if Path(name).is_file() else config_file(str(name))


def load_config(name: str | Path | Config) -> Config:
    return deepcopy(name) if isinstance(name, Config) else Config.fromfile(find_config(name))
