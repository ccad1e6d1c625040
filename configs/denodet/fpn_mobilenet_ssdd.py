_base_ = [
    "../_base_/models/gfl_mobilenet.py",
    "../_base_/datasets/ssdd.py",
    "../_base_/schedules/cpu_42e.py",
    "../_base_/runtime.py",
]

# Wide variation first, for other sensors; then less and less, so that box edges settle on the real images.
__wide = dict(type="ObjectMosaic", size=256, zoom=(0.5, 1.4), per_crop=[dict(type="RandomSARRadiometry")])
__mild = dict(
    __wide, zoom=(0.8, 1.2), per_crop=[dict(type="RandomSARRadiometry", gain=2, gamma=1.15, speckle_prob=0.05)]
)
__plain = dict(
    __wide,
    zoom=(1, 1),
    stretch=0,
    whole=0.25,
    per_crop=[dict(type="RandomSARRadiometry", gain=1.5, gamma=1, speckle_prob=0)],
)
__read = [*_base_.read_steps, dict(type="LoadAnnotations")]

# The mosaic's pool of images lives in the worker.
train_dataloader = dict(
    num_workers=1, persistent_workers=True, dataset=dict(pipeline=[*__read, __wide, _base_.pack_step])
)
custom_hooks = [
    *_base_.custom_hooks,
    dict(type="PipelineSwitchHook", switch_epoch=26, switch_pipeline=[*__read, __mild, _base_.pack_step]),
    dict(type="PipelineSwitchHook", switch_epoch=34, switch_pipeline=[*__read, __plain, _base_.pack_step]),
]
