_base_ = "fpn_study.py"

model = dict(neck=dict(type="TransDenoFPN", levels=(1, 2)))
