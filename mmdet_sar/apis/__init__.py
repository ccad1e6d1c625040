"""What the command line does, from Python."""

from mmdet_sar.apis.detectors import load_detector, publish_weights
from mmdet_sar.apis.explanation import explain
from mmdet_sar.apis.shipped import find_checkpoint, find_config, load_config
from mmdet_sar.io.shipped_configs import shipped_configs

__all__ = [
    "explain",
    "find_checkpoint",
    "find_config",
    "load_config",
    "load_detector",
    "publish_weights",
    "shipped_configs",
]
