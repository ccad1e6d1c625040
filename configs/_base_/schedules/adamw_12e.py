train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=12)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-4, weight_decay=0.05),
    paramwise_cfg=dict(norm_decay_mult=0, bias_decay_mult=0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=50),
    dict(type="MultiStepLR", milestones=[8, 11]),
]
