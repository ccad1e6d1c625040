_base_ = "cutpaste_scratch.py"

model = dict(backbone=dict(init_cfg=_base_.pretrained))
