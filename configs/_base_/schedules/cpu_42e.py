train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=42, val_interval=3)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1.5e-3, weight_decay=0.03, foreach=True),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="CosineAnnealingLR", begin=12, end=42, eta_min_ratio=0.02, convert_to_iter_based=True),
]
custom_hooks = [
    dict(type="FastCPUTrainingHook"),
    dict(type="EMAHook", ema_type="ExpMomentumEMA", momentum=0.004, gamma=300, update_buffers=True, priority=49),
]
