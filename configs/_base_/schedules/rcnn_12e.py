_base_ = "cpu_42e.py"

train_cfg = dict(max_epochs=12, val_interval=4)
optim_wrapper = dict(
    optimizer=dict(lr=3e-4),
    # At the full rate Adam throws the sampling points far off their objects.
    paramwise_cfg=dict(
        custom_keys=dict(conv_offset=dict(lr_mult=0.01), backbone=dict(lr_mult=0.2), offset_fc=dict(lr_mult=0.2))
    ),
)
param_scheduler = [
    _base_.param_scheduler[0],
    dict(type="CosineAnnealingLR", begin=4, end=12, eta_min_ratio=0.02, convert_to_iter_based=True),
]
custom_hooks = [dict(type="FastCPUTrainingHook")]
