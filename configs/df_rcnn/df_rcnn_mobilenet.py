# The light DF-RCNN, shipped as `vehicles`. Its deformable convolutions are in the neck.
_base_ = "fusion_mobilenet.py"

model = dict(
    neck=dict(deformable=True, modulated=True),
    roi_head=dict(
        bbox_roi_extractor=dict(roi_layer=dict(type="DeformRoIPoolPack", output_channels=96, deform_fc_channels=64))
    ),
)
# At the full rate the samples drift off their objects, the more so on the coarse maps.
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(conv_offset=dict(lr_mult=0.1), offset_fc=dict(lr_mult=0.3))))
# The highest whose F1 on the validation part is within a point of the best.
test_evaluator = dict(score_thr=0.75)
