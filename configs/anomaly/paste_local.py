# What `mmdet-sar anomaly fit` trains: finer features at the image's own resolution, and a score for each location.
_base_ = "../_base_/anomaly.py"

model = dict(
    type="PasteAnomalyDetector",
    backbone=dict(
        type="ShortResNet",
        depth=12,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(1, 2),
        frozen_stages=1,
        init_cfg=_base_.pretrained,
    ),
    head=dict(type="LocalAnomalyHead", in_channels=(128, 256)),
)
__task = [
    dict(type="RandomSceneCrop", size=128, zoom=(0.7, 1.5)),
    dict(
        type="PasteAnomalies",
        objects=f"{_base_.data_root}/objects",
        drawn=0.35,
        prob=0.65,
        most=2,
        length=(14, 80),
        disguise=True,
    ),
]
train_dataloader = dict(
    batch_size=16, dataset=dict(draws=3200, pipeline=[*_base_.read_steps, *__task, _base_.pack_step])
)

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=8)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=2e-3, weight_decay=0.02, foreach=True),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.25))),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=40),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.02, by_epoch=False),
]
