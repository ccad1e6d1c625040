# The plain twin of the TransDeno study: a new neck and head on the frozen backbone of `ships`.
_base_ = [
    "../_base_/models/gfl_mobilenet.py",
    "../_base_/datasets/ships.py",
    "../_base_/schedules/muon_steps.py",
    "../_base_/runtime.py",
]

model = dict(
    backbone=dict(frozen_stages=6, init_cfg=dict(type="Pretrained", checkpoint="ships", prefix="backbone.")),
    bbox_head=dict(type="DynamicGFLHead"),
    test_cfg=dict(nms_pre=1000, score_thr=0.05, max_per_img=300),
)

# Half of the images are one scene, which a gate can then adapt to.
__mosaic = dict(
    type="ObjectMosaic",
    size=256,
    zoom=(0.6, 1.4),
    unzoomed=0.5,
    whole=0.5,
    per_crop=[dict(type="RandomSARRadiometry", gain=1.7, gamma=1.1, speckle_prob=0.2)],
)
__read = [*_base_.read_steps, dict(type="LoadAnnotations")]
__hrsid = _base_.ship_sets[1].dataset
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(
        _delete_=True,
        type="MultiImageMixDataset",
        dataset=dict(
            type="ConcatDataset", datasets=[dict(_base_.ship_sets[0], pipeline=__read), dict(__hrsid, pipeline=__read)]
        ),
        pipeline=[__mosaic, _base_.pack_step],
    ),
)
val_dataloader = dict(dataset=dict(datasets=_base_.val_dataloader.dataset.datasets[:2]))
__hrsid_test = dict(_base_.val_dataloader.dataset.datasets[1], ann_file="annotations/test2017.json", include=None)
test_dataloader = dict(
    dataset=dict(_delete_=True, type="ConcatDataset", datasets=[_base_.test_dataloader.dataset, __hrsid_test])
)
__sources = dict(ssdd=dict(include=r"^\d{6}$"), hrsid=dict(include="^P0"))
val_evaluator = dict(subsets=dict(__sources, _delete_=True))
test_evaluator = dict(subsets=__sources)

optim_wrapper = dict(optimizer=dict(lr=5e-3))
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=100))
log_processor = dict(by_epoch=False)
