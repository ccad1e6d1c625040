_base_ = "adamw_12e.py"

train_cfg = dict(max_epochs=36)
param_scheduler = [_base_.param_scheduler[0], dict(type="MultiStepLR", milestones=[24, 33])]
