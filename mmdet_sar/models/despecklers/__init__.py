from mmdet_sar.models.despecklers.base import BaseDespeckler
from mmdet_sar.models.despecklers.filters import LocalSpeckleFilter, LogSpeckleFilter
from mmdet_sar.models.despecklers.paper import D2SECNN, IDCNN
from mmdet_sar.models.despecklers.unet import DespeckleUNet

__all__ = ["D2SECNN", "IDCNN", "BaseDespeckler", "DespeckleUNet", "LocalSpeckleFilter", "LogSpeckleFilter"]
