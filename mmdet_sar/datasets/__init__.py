from mmdet_sar.datasets.detection import SARDetDataset
from mmdet_sar.datasets.transforms import LoadSARRaster, ObjectMosaic, RandomSARRadiometry, ScaleSARRaster

__all__ = ["LoadSARRaster", "ObjectMosaic", "RandomSARRadiometry", "SARDetDataset", "ScaleSARRaster"]
