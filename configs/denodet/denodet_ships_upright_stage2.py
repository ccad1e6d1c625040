# The second stage of `ships-upright`, for whole scenes and for sensors finer than SSDD's. It suits two CPU processes.
_base_ = "denodet_ships_upright.py"

load_from = "work_dirs/denodet_ships_upright/epoch_8.pth"
model = dict(backbone=dict(frozen_stages=3, norm_eval=True), bbox_head=dict(type="DynamicGFLHead"))

__steps = _base_.train_dataloader.dataset.dataset.pipeline
__steps[3].update(empty=0.05, ships=0.08)
for (__mosaic,) in __steps[4].transforms:
    __mosaic.update(size=320, whole=0.4, on_object=0.65)
__steps.insert(1, dict(type="RandomSharedLevel"))
train_dataloader = dict(batch_size=4, num_workers=1, pin_memory=False, dataset=dict(times=8))

train_cfg = dict(max_epochs=5, val_interval=1)
optim_wrapper = dict(optimizer=dict(lr=4e-4))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.02, by_epoch=False),
]
