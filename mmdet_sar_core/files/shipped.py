"""Where the shipped configs and weights lie."""

from __future__ import annotations

import difflib
from pathlib import Path

from mmdet_sar_core.errors import InputError

PREFIX = "mmdet_sar::"
_ROOT = Path(__file__).resolve().parents[2]
# A wheel holds them inside the plugin, a checkout beside it.
CONFIG_DIR = _ROOT / "mmdet_sar/configs" if (_ROOT / "mmdet_sar/configs").is_dir() else _ROOT / "configs"
WEIGHTS_DIR = _ROOT / "mmdet_sar_core/weights"


def find_checkpoint(name: str | Path) -> str:
    shipped = WEIGHTS_DIR / f"{name}.safetensors"
    return str(shipped if not Path(name).is_file() and shipped.is_file() else name)


def shipped_configs() -> dict[str, Path]:
    """Map the name of each config that can be run to its file."""
    return {path.stem: path for path in sorted(CONFIG_DIR.glob("[!_]*/*.py"))}


def config_file(name: str) -> str:
    """Return the file of a shipped config, given its name or its path under ``configs/``."""
    relative = name[len(PREFIX) :] if name.startswith(PREFIX) else name
    stem = relative[:-3] if relative.endswith(".py") else relative
    shipped = shipped_configs()
    path = shipped.get(stem, CONFIG_DIR / f"{stem}.py")
    if not path.is_file():
        close = difflib.get_close_matches(Path(stem).name, shipped, n=1)
        hint = f"did you mean {close[0]}?" if close else "see `mmdet-sar config list`"
        raise InputError(f"{name}: is neither a file nor a shipped config; {hint}")
    return str(path)
