from mmdet_sar.models.heads.dense_rpn import DenseRPNHead
from mmdet_sar.models.heads.dynamic_gfl import DynamicGFLHead
from mmdet_sar.models.heads.oriented import OrientedSARHead
from mmdet_sar.models.heads.voting_gfl import VotingGFLHead

__all__ = ["DenseRPNHead", "DynamicGFLHead", "OrientedSARHead", "VotingGFLHead"]
