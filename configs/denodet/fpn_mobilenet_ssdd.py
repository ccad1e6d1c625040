_base_ = [
    "../_base_/models/gfl_mobilenet.py",
    "../_base_/datasets/ssdd.py",
    "../_base_/schedules/cpu_42e.py",
    "../_base_/runtime.py",
]

__mosaic = dict(type="ObjectMosaic", size=256, zoom=(0.5, 1.4), per_crop=[dict(type="RandomSARRadiometry")])
train_dataloader = dict(
    num_workers=1,
    # The mosaic's pool of images lives in the worker.
    persistent_workers=True,
    dataset=dict(pipeline=[*_base_.read_steps, dict(type="LoadAnnotations"), __mosaic, _base_.pack_step]),
)
