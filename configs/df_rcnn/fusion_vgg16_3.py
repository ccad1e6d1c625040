_base_ = "fusion_vgg16_135.py"

model = dict(backbone=dict(out_groups=(3,)), neck=dict(in_channels=(256,), in_strides=(4,)))
