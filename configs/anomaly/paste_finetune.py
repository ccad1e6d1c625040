_base_ = "paste_scratch.py"

model = dict(backbone=dict(init_cfg=_base_.pretrained), freeze_after=100)
# For DDP, once the backbone has stopped learning.
find_unused_parameters = True
