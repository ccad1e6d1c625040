# The light DF-RCNN, shipped as `vehicles`. Its deformable convolutions are in the neck.
_base_ = "fusion_mobilenet.py"

model = dict(
    neck=dict(deformable=True),
    roi_head=dict(
        bbox_roi_extractor=dict(roi_layer=dict(type="DeformRoIPoolPack", output_channels=96, deform_fc_channels=64))
    ),
)
# The best F1 on the validation part, rounded down.
test_evaluator = dict(score_thr=0.48)
