from mmdet_sar.models.necks.fusion import DFRCNNFusionNeck
from mmdet_sar.models.necks.transdeno import TransDenoFPN, TransDenoNeck

__all__ = ["DFRCNNFusionNeck", "TransDenoFPN", "TransDenoNeck"]
