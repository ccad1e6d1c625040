# The baseline: conv5_3 alone, at its own stride of 16.
_base_ = "fusion_vgg16_135.py"

model = dict(
    backbone=dict(out_groups=(5,)),
    neck=None,
    rpn_head=dict(in_channels=512, anchor_generator=dict(strides=[16])),
    roi_head=dict(bbox_roi_extractor=dict(out_channels=512, featmap_strides=[16]), bbox_head=dict(in_channels=512)),
)
