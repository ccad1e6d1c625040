# The paper's own scenes (TG1HRSSC), laid out as MVTec's. Use bands="swir" for the short-wave cubes.
_base_ = "paste_finetune.py"

data_root = f"{_base_.data_home}/tiangong1"
__read = [
    dict(type="LoadSARRaster", bands="vnir", units="amplitude", keep=True),
    dict(type="ScaleSARRaster", method="peak", channels=3),
]
__task = [dict(type="RandomSceneCrop", size=256), dict(type="PasteAnomalies", objects=f"{data_root}/objects")]
train_dataloader = dict(dataset=dict(data_root=data_root, pipeline=[*__read, *__task, _base_.pack_step]))
test_dataloader = dict(dataset=dict(data_root=data_root, pipeline=[*__read, _base_.pack_step]))
