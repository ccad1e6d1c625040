# The light DF-RCNN, shipped as `vehicles`. Its deformable convolutions are in the neck.
_base_ = "fusion_mobilenet.py"

model = _base_.deformable_modules
optim_wrapper = dict(paramwise_cfg=_base_.deformable_rates)
# The highest whose F1 on the validation part is within a point of the best.
test_evaluator = dict(score_thr=0.75)
