# The shipped `ships-upright`, from which `ships` starts: a wider DenoDet, trained for long and for other
# sensors and pixel sizes. It wants a GPU.
_base_ = "denodet_mobilenet_ssdd.py"

model = dict(
    backbone=dict(frozen_stages=-1),
    neck=dict(out_channels=64, num_outs=5),
    bbox_head=dict(in_channels=64, feat_channels=48, anchor_generator=dict(strides=[4, 8, 16, 32, 64])),
)

__wide = dict(
    type="ObjectMosaic",
    size=576,
    zoom=(0.33, 3),
    on_object=0.6,
    whole=0.15,
    pool=512,
    per_crop=[dict(type="RandomSARRadiometry", gain=4, gamma=1.45, speckle_prob=0.35)],
)
__near = dict(
    __wide,
    zoom=(0.75, 1.35),
    stretch=0.06,
    whole=0,
    per_crop=[dict(type="RandomSARRadiometry", gain=2.5, gamma=1.25, speckle_prob=0.05)],
)
train_dataloader = dict(
    num_workers=4,
    pin_memory=True,
    dataset=dict(
        _delete_=True,
        type="RepeatDataset",
        times=4,
        dataset=dict(
            _base_.train_dataloader.dataset,
            pipeline=[
                dict(type="LoadSARRaster", keep=True),
                _base_.read_steps[1],
                dict(type="LoadAnnotations"),
                dict(type="RandomSimulatedScene", empty=0.12),
                dict(type="RandomChoice", transforms=[[__wide], [__near]], prob=[0.45, 0.55]),
                _base_.pack_step,
            ],
        ),
    ),
)
train_cfg = dict(max_epochs=8, val_interval=2)
optim_wrapper = dict(
    optimizer=dict(weight_decay=0.05), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.6)))
)
param_scheduler = [
    _base_.param_scheduler[0],
    dict(type="CosineAnnealingLR", begin=2, eta_min_ratio=0.03, convert_to_iter_based=True),
]
custom_hooks = _base_.custom_hooks[:2]
env_cfg = dict(cudnn_benchmark=True)
# The best mean F1 on the validation part as it is, halved, enlarged, speckled and laid into a scene.
test_evaluator = dict(score_thr=0.45)
