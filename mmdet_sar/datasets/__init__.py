from mmdet_sar.datasets.ais_chips import AISChipDataset
from mmdet_sar.datasets.backgrounds import SARBackgroundDataset
from mmdet_sar.datasets.despeckling import SARSpeckleDataset
from mmdet_sar.datasets.detection import SARDetDataset
from mmdet_sar.datasets.normal_scenes import SceneAnomalyDataset
from mmdet_sar.datasets.transforms import (
    AddSARSpeckle,
    DespeckleSARRaster,
    GreyToAmplitude,
    LoadSAROutlines,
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
    "AISChipDataset",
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
    "SARBackgroundDataset",
    "SARDetDataset",
    "SARSpeckleDataset",
    "ScaleSARRaster",
    "SceneAnomalyDataset",
]
