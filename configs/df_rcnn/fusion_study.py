# The plain twin of the study of the deformable modules: a short schedule on smaller mosaics.
_base_ = "fusion_mobilenet.py"

__mosaic, __pack = _base_.train_dataloader.dataset.pipeline
train_dataloader = dict(dataset=dict(pipeline=[dict(__mosaic, size=224, lengths=(13, 230), on_object=0.85), __pack]))
train_cfg = dict(max_iters=360, val_interval=360)
optim_wrapper = dict(optimizer=dict(lr=2.5e-3))
param_scheduler = [_base_.param_scheduler[0], dict(_base_.param_scheduler[1], begin=120, end=360)]
