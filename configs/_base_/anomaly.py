# Scenes in the MVTec layout. A config adds the model, the pasting and the schedule.
_base_ = "runtime.py"

data_home = __import__("os").environ.get("MMDET_SAR_DATA", "data")
data_root = f"{data_home}/scene-anomaly"
read_steps = [dict(type="LoadSARRaster", keep=True), dict(type="ScaleSARRaster", method="optical", channels=3)]
pack_step = dict(type="PackAnomalyInputs")
pretrained = dict(type="Pretrained", checkpoint="hf://timm/resnet18.tv_in1k")

__scenes = dict(type="SceneAnomalyDataset", data_root=data_root, pipeline=[*read_steps, pack_step])
train_dataloader = dict(
    num_workers=1,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    collate_fn=dict(type="default_collate"),
    dataset=dict(__scenes, part="train"),
)
test_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    collate_fn=dict(type="default_collate"),
    dataset=dict(__scenes, part="test", test_mode=True),
)
test_evaluator = dict(type="SceneAnomalyMetric", roc_curve="roc.png")
# The only labelled anomalies are the test's.
val_cfg = None

default_hooks = dict(visualization=dict(type="AnomalyVisualizationHook"))
custom_hooks = [dict(type="FastCPUTrainingHook"), dict(type="AnomalyCalibrationHook")]
