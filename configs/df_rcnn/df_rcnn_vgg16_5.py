_base_ = "df_rcnn_vgg16_135.py"

model = dict(backbone=dict(out_groups=(5,), deformable_groups=(5,)), neck=dict(in_channels=(512,), in_strides=(16,)))
