"""Find configs and weights by path or by shipped name."""

from __future__ import annotations

from copy import deepcopy
from pathlib import Path

from mmengine.config import Config

from mmdet_sar.io.shipped_configs import config_file

WEIGHTS_DIR = Path(__file__).resolve().parents[1] / "weights"


def find_config(name: str | Path) -> str:
    return str(name) if Path(name).is_file() else config_file(str(name))


def find_checkpoint(name: str | Path) -> str:
    shipped = WEIGHTS_DIR / f"{name}.safetensors"
    return str(shipped if not Path(name).is_file() and shipped.is_file() else name)


def load_config(name: str | Path | Config) -> Config:
    return deepcopy(name) if isinstance(name, Config) else Config.fromfile(find_config(name))
