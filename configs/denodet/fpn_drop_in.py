# Fine-tunes a finished run of fpn_study, given as load_from.
_base_ = "fpn_study.py"

train_cfg = dict(max_iters=150, val_interval=150)
optim_wrapper = dict(optimizer=dict(lr=2e-3))
param_scheduler = [_base_.param_scheduler[0], dict(_base_.param_scheduler[1], begin=40, end=150)]
