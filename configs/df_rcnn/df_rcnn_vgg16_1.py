_base_ = "df_rcnn_vgg16_135.py"

model = dict(backbone=dict(out_groups=(1,), deformable_groups=(1,)), neck=dict(in_channels=(64,), in_strides=(1,)))
