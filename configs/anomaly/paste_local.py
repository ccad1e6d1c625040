# What `mmdet-sar anomaly fit` trains: frozen features at the image's own resolution, and a score for each location.
_base_ = "../_base_/anomaly.py"

model = dict(
    type="PasteAnomalyDetector",
    backbone=dict(
        type="ResNet",
        depth=18,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(0, 1, 2),
        # Left to learn, it finds the signs of pasting and loses what real objects look like.
        frozen_stages=3,
        init_cfg=_base_.pretrained,
    ),
    head=dict(type="JointAnomalyHead"),
)
__task = [
    dict(type="RandomSceneCrop", size=128, zoom=(0.7, 1.5), busiest_of=5),
    dict(
        type="PasteAnomalies",
        objects=f"{_base_.data_root}/objects",
        drawn=0.35,
        prob=0.8,
        most=2,
        length=(14, 80),
        disguise=True,
        scatterers=0.7,
    ),
]
train_dataloader = dict(
    batch_size=16, dataset=dict(draws=3200, pipeline=[*_base_.read_steps, *__task, _base_.pack_step])
)

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=8)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="MuonAdamW", lr=4e-3, weight_decay=0.02))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=40),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.02, by_epoch=False),
]
