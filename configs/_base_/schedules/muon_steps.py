train_cfg = dict(type="IterBasedTrainLoop", max_iters=500, val_interval=500)
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="MuonAdamW", lr=2e-3, weight_decay=0.04), clip_grad=dict(max_norm=10)
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=20),
    dict(type="LinearLR", start_factor=1, end_factor=0.01, by_epoch=False, begin=150, end=500),
]
custom_hooks = [dict(type="FastCPUTrainingHook")]
