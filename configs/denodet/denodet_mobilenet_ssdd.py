_base_ = "fpn_mobilenet_ssdd.py"

# Outputs 1 and 2 are P3 and P4, as in the paper.
model = dict(neck=dict(type="TransDenoFPN", levels=(1, 2)))
# The best F1 on the validation part, rounded down.
test_evaluator = dict(score_thr=0.59)
