from mmdet_sar.datasets.transforms.loading import LoadSARRaster, ScaleSARRaster
from mmdet_sar.datasets.transforms.mosaic import ObjectMosaic
from mmdet_sar.datasets.transforms.radiometry import RandomSARRadiometry

__all__ = ["LoadSARRaster", "ObjectMosaic", "RandomSARRadiometry", "ScaleSARRaster"]
