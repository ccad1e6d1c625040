from mmdet_sar.models.layers.degrofc import DeGroFC, SelectBlock
from mmdet_sar.models.layers.transdeno import TransDeno

__all__ = ["DeGroFC", "SelectBlock", "TransDeno"]
