_base_ = "adamw_12e.py"

train_cfg = dict(max_epochs=72)
param_scheduler = [_base_.param_scheduler[0], dict(type="MultiStepLR", milestones=[48, 66])]
