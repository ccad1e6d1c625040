# The paper's recipe, and its first strategy: no ImageNet weights.
_base_ = "../_base_/anomaly.py"

model = dict(
    type="PasteAnomalyDetector",
    backbone=dict(type="ResNet", depth=18, out_indices=(3,), norm_eval=False),
    head=dict(type="GaussianDensityHead"),
    input_size=100,
)
__task = [dict(type="RandomSceneCrop", size=256), dict(type="PasteAnomalies", objects=f"{_base_.data_root}/objects")]
# Half of the draws are pasted on, so two draws of an image stand for the paper's pair.
train_dataloader = dict(batch_size=64, dataset=dict(times=2, pipeline=[*_base_.read_steps, *__task, _base_.pack_step]))

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=500)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="SGD", lr=0.03, momentum=0.9, weight_decay=3e-5))
param_scheduler = [dict(type="CosineAnnealingLR")]
default_hooks = dict(checkpoint=dict(interval=25))
