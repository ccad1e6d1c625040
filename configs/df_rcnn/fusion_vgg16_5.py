_base_ = "fusion_vgg16_135.py"

model = dict(backbone=dict(out_groups=(5,)), neck=dict(in_channels=(512,), in_strides=(16,)))
