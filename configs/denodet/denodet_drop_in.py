_base_ = "fpn_drop_in.py"

model = dict(neck=dict(type="TransDenoFPN", levels=(1, 2)))
