# fusion_study with the modules of the light DF-RCNN.
_base_ = "fusion_study.py"

model = dict(
    neck=dict(deformable=True, modulated=True),
    roi_head=dict(
        bbox_roi_extractor=dict(roi_layer=dict(type="DeformRoIPoolPack", output_channels=96, deform_fc_channels=64))
    ),
)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(conv_offset=dict(lr_mult=0.1), offset_fc=dict(lr_mult=0.3))))
