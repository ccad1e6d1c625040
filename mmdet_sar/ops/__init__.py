"""Operators in plain torch, for any device."""

from mmdet_sar.ops.dct import dct2, idct2
from mmdet_sar.ops.deform_conv import deform_conv2d
from mmdet_sar.ops.roi import deform_roi_pool, roi_align

__all__ = ["dct2", "deform_conv2d", "deform_roi_pool", "idct2", "roi_align"]
