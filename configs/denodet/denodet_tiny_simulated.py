# What `mmdet-sar demo` trains: small enough to learn from scratch in under two minutes.
_base_ = [
    "../_base_/models/gfl_mobilenet.py",
    "../_base_/datasets/simulated_ships.py",
    "../_base_/schedules/cpu_42e.py",
    "../_base_/runtime.py",
]

model = dict(
    backbone=dict(
        _delete_=True,
        type="ResNet",
        depth=18,
        in_channels=1,
        base_channels=16,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(0, 1, 2),
        norm_eval=False,
    ),
    neck=dict(type="TransDenoFPN", in_channels=[16, 32, 64], out_channels=24, num_outs=3, levels=(1, 2)),
    bbox_head=dict(in_channels=24, feat_channels=24, reg_max=7, anchor_generator=dict(strides=[4, 8, 16])),
)

__mosaic = dict(type="ObjectMosaic", size=128, zoom=(0.8, 1.2), whole=0.5, on_object=0.7)
train_dataloader = dict(
    num_workers=0,
    dataset=dict(pipeline=[*_base_.read_steps, dict(type="LoadAnnotations"), __mosaic, _base_.pack_step]),
)
train_cfg = dict(max_epochs=16, val_interval=16)
optim_wrapper = dict(optimizer=dict(lr=4e-3))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=30),
    dict(type="CosineAnnealingLR", begin=4, end=16, eta_min_ratio=0.02, convert_to_iter_based=True),
]
custom_hooks = [dict(type="FastCPUTrainingHook")]
