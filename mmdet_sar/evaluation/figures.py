"""Where a metric's plots go."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from mmengine.logging import MMLogger, print_log

from mmdet_sar_core.pictures.drawing import save_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_beside_log(figure: Figure, name: str) -> None:
    path = Path(MMLogger.get_current_instance().log_file or "log").parent / name
    save_picture(figure, path)
    print_log(f"Picture: {path}", "current")
