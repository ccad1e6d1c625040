from mmdet_sar.datasets.transforms.despeckling import DespeckleSARRaster
from mmdet_sar.datasets.transforms.loading import LoadSARRaster, ScaleSARRaster
from mmdet_sar.datasets.transforms.mosaic import ObjectMosaic
from mmdet_sar.datasets.transforms.outlines import LoadSAROutlines
from mmdet_sar.datasets.transforms.pasting import PackAnomalyInputs, PasteAnomalies, RandomSceneCrop
from mmdet_sar.datasets.transforms.radiometry import RandomSARRadiometry, RandomSharedLevel
from mmdet_sar.datasets.transforms.simulated import RandomSimulatedScene
from mmdet_sar.datasets.transforms.speckling import (
    AddSARSpeckle,
    GreyToAmplitude,
    PackSpeckledInputs,
    RandomBackscatter,
)

__all__ = [
    "AddSARSpeckle",
    "DespeckleSARRaster",
    "GreyToAmplitude",
    "LoadSAROutlines",
    "LoadSARRaster",
    "ObjectMosaic",
    "PackAnomalyInputs",
    "PackSpeckledInputs",
    "PasteAnomalies",
    "RandomBackscatter",
    "RandomSimulatedScene",
    "RandomSARRadiometry",
    "RandomSceneCrop",
    "RandomSharedLevel",
    "ScaleSARRaster",
]
