"""Cutting scenes into tiles."""

from mmdet_sar.tiling.windows import tile_windows

__all__ = ["tile_windows"]
