# The second stage of `ships` adds simulated ships, for sensors finer than SSDD's.
_base_ = "denodet_ships.py"

load_from = "work_dirs/denodet_ships/epoch_8.pth"
_base_.train_dataloader.dataset.dataset.pipeline[3].update(empty=0.1, ships=0.18)
train_cfg = dict(max_epochs=1)
optim_wrapper = dict(optimizer=dict(lr=6e-4))
param_scheduler = [_base_.param_scheduler[0], dict(type="CosineAnnealingLR", eta_min_ratio=0.05, by_epoch=False)]
