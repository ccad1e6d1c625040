_base_ = "fusion_study.py"

model = dict(
    neck=dict(deformable=True),
    roi_head=dict(
        bbox_roi_extractor=dict(roi_layer=dict(type="DeformRoIPoolPack", output_channels=96, deform_fc_channels=64))
    ),
)
