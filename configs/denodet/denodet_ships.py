# The shipped `ships`: oriented boxes and true sizes, for any sensor. It suits two CPU processes.
_base_ = [
    "../_base_/models/gfl_mobilenet.py",
    "../_base_/datasets/ships.py",
    "../_base_/schedules/cpu_42e.py",
    "../_base_/runtime.py",
]

__start = dict(type="Pretrained", checkpoint="ships-upright")
model = dict(
    backbone=dict(frozen_stages=-1, init_cfg=dict(__start, prefix="backbone.")),
    neck=dict(type="TransDenoFPN", levels=(1, 2), out_channels=64, num_outs=5, init_cfg=dict(__start, prefix="neck.")),
    bbox_head=dict(
        _delete_=True,
        type="OrientedSARHead",
        num_classes=1,
        in_channels=64,
        feat_channels=48,
        strides=(4, 8, 16, 32, 64),
    ),
    train_cfg=None,
    test_cfg=dict(_delete_=True, score_thr=0.05, nms=dict(type="nms", iou_threshold=0.4), max_per_img=5000),
)

__mild = dict(type="RandomSARRadiometry", gain=2, gamma=1.15, speckle_prob=0)
__harsh = dict(
    type="RandomSARRadiometry", gain=4, gamma=1.5, speckle_prob=0.25, saturate_prob=0.3, blur_prob=0.2, noise_prob=0.25
)
__mosaic = dict(
    type="ObjectMosaic",
    size=384,
    zoom=(0.4, 2.2),
    unzoomed=0.4,
    lengths=(7, 520),
    enlarged=0.4,
    any_angle=0.4,
    stretch=0.15,
    on_object=0.8,
    whole=0.25,
    pool=512,
    crowding=dict(anchorage=0.1, row=0.08, quay=0.25),
    per_crop=[dict(type="RandomChoice", transforms=[[__mild], [__harsh]])],
)
# The last epochs are nearer to the real images, so that box edges and scores settle on those.
__calmer = dict(
    __mosaic,
    zoom=(0.55, 1.7),
    unzoomed=0.65,
    any_angle=0.2,
    stretch=0.08,
    whole=0.35,
    crowding=dict(anchorage=0.07, row=0.04, quay=0.15),
    per_crop=[dict(type="RandomChoice", transforms=[[__mild], [__harsh]], prob=[0.75, 0.25])],
)
__simulated = dict(type="RandomSimulatedScene", empty=0.04, ships=0.07)
custom_hooks = [
    *_base_.custom_hooks,
    dict(type="PipelineSwitchHook", switch_epoch=11, switch_pipeline=[__simulated, __calmer, _base_.pack_step]),
]
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    dataset=dict(
        _delete_=True,
        type="MultiImageMixDataset",
        dataset=dict(type="ConcatDataset", datasets=_base_.ship_sets),
        pipeline=[__simulated, __mosaic, _base_.pack_step],
    ),
)

train_cfg = dict(max_epochs=15, val_interval=5)
optim_wrapper = dict(
    optimizer=dict(type="MuonAdamW", lr=1.5e-3, weight_decay=0.05),
    paramwise_cfg=dict(norm_decay_mult=0, bias_decay_mult=0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=60),
    dict(type="LinearLR", start_factor=1, end_factor=0.01, begin=6, end=15, convert_to_iter_based=True),
]
randomness = dict(diff_rank_seed=True)
model_card = dict(
    classes=["ship"],
    afloat=True,
    pixel_m=(1, 20, 100),
    terms="Research only, as SSDD, HRSID and OpenSARShip are. Contains modified Copernicus Sentinel data.",
)
test_evaluator = dict(score_thr=0.5)
