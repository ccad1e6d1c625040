_base_ = "df_rcnn_vgg16_135.py"

model = dict(
    backbone=dict(out_groups=(2, 4), deformable_groups=(2, 4)), neck=dict(in_channels=(128, 512), in_strides=(2, 8))
)
