# The second stage of `ships` adds simulated ships, for sensors finer than SSDD's. It takes minutes on a CPU.
_base_ = "denodet_ships.py"

load_from = "work_dirs/denodet_ships/epoch_8.pth"
model = dict(backbone=dict(frozen_stages=3, norm_eval=True))

__steps = _base_.train_dataloader.dataset.dataset.pipeline
__steps[3].update(empty=0.08, ships=0.22)
for (__mosaic,) in __steps[4].transforms:
    __mosaic.update(size=320, whole=0.45, on_object=0.7)
train_dataloader = dict(batch_size=5, num_workers=1, pin_memory=False, dataset=dict(times=3))

train_cfg = dict(max_epochs=1)
optim_wrapper = dict(optimizer=dict(lr=2e-4))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=30),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.03, by_epoch=False),
]
custom_hooks = _base_.custom_hooks[:1]
