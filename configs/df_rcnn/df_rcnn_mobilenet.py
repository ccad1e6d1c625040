# The light DF-RCNN. Its deformable convolutions are in the neck.
_base_ = "fusion_vgg16_135_deform_pool.py"

model = dict(
    backbone=dict(
        _delete_=True,
        type="SARMobileNetV2",
        out_indices=(1, 2, 4),
        frozen_stages=0,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/mobilenetv2_100.ra_in1k"),
    ),
    neck=dict(in_channels=(24, 32, 96), in_strides=(4, 8, 16), out_channels=72, deformable=True),
    rpn_head=dict(in_channels=72, feat_channels=48),
    train_cfg=dict(rpn_proposal=dict(nms_pre=800, max_per_img=300)),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=72, roi_layer=dict(output_channels=72, deform_fc_channels=64)),
        bbox_head=dict(in_channels=72, fc_out_channels=256),
    ),
)
optim_wrapper = dict(optimizer=dict(lr=1e-3), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.5))))
# The best F1 on the validation part, rounded down.
test_evaluator = dict(score_thr=0.48)
model_card = dict(terms="Research only, as NWPU VHR-10 is.")
