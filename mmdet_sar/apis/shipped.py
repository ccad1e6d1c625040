"""Find configs and weights by path or by shipped name."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path

from mmengine.config import Config

from mmdet_sar.compat.configs import config_file

WEIGHTS_DIR = Path(__file__).resolve().parents[1] / "weights"


def find_config(name: str | Path) -> str:
    return str(name) if Path(name).is_file() else config_file(str(name))


def find_checkpoint(name: str | Path) -> str:
    shipped = WEIGHTS_DIR / f"{name}.safetensors"
    return str(shipped if not Path(name).is_file() and shipped.is_file() else name)


def load_config(name: str | Path) -> Config:
    # mmengine announces environment variables on standard output, where a config may be printed.
    with contextlib.redirect_stdout(sys.stderr):
        return Config.fromfile(find_config(name))
