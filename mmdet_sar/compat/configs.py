"""``mmdet_sar::`` in a config's ``_base_``."""

from __future__ import annotations

from typing import Any, Callable

from mmengine.config import Config

from mmdet_sar.compat.patching import wrap
from mmdet_sar_core.files.shipped import PREFIX, config_file


def _find_base(original: Callable[..., Any], base: str, filename: str) -> Any:
    return (config_file(base), None) if base.startswith(PREFIX) else original(base, filename)


def install() -> None:
    wrap(Config, "_get_cfg_path", _find_base)
