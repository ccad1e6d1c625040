from mmdet_sar.datasets.despeckling import SARSpeckleDataset
from mmdet_sar.datasets.detection import SARDetDataset
from mmdet_sar.datasets.normal_scenes import SceneAnomalyDataset
from mmdet_sar.datasets.transforms import (
    AddSARSpeckle,
    GreyToAmplitude,
    LoadSARRaster,
    ObjectMosaic,
    PackAnomalyInputs,
    PackSpeckledInputs,
    PasteAnomalies,
    RandomBackscatter,
    RandomSARRadiometry,
    RandomSceneCrop,
    RandomSharedLevel,
    RandomSimulatedScene,
    ScaleSARRaster,
)

__all__ = [
    "AddSARSpeckle",
    "GreyToAmplitude",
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
    "SARDetDataset",
    "SARSpeckleDataset",
    "ScaleSARRaster",
    "SceneAnomalyDataset",
]
