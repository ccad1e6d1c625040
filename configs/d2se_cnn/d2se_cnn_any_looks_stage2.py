# The shipped `d2se-cnn` goes on from d2se_cnn_any_looks with larger crops, at a lower rate.
_base_ = "d2se_cnn_any_looks.py"

load_from = "work_dirs/d2se_cnn_any_looks/epoch_8.pth"

_base_.train_dataloader.dataset.pipeline[2].update(size=88)
train_dataloader = dict(dataset=dict(times=5))
train_cfg = dict(max_epochs=6)
optim_wrapper = dict(optimizer=dict(lr=3e-4))
param_scheduler = [_base_.param_scheduler[0], dict(_base_.param_scheduler[1], begin=0, end=6)]
