# fusion_study with the modules of the light DF-RCNN.
_base_ = "fusion_study.py"

model = _base_.deformable_modules
optim_wrapper = dict(paramwise_cfg=_base_.deformable_rates)
