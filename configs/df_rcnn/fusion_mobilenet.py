# The light DF-RCNN's twin, with ordinary convolution and pooling.
_base_ = [
    "../_base_/models/rcnn_fused.py",
    "../_base_/datasets/vehicles_with_dota.py",
    "../_base_/schedules/muon_steps.py",
    "../_base_/runtime.py",
]

model = dict(
    data_preprocessor=dict(pad_size_divisor=32),
    backbone=dict(
        type="SARMobileNetV2",
        out_indices=(1, 2, 4, 5),
        frozen_stages=2,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/mobilenetv2_100.ra_in1k"),
    ),
    neck=dict(in_channels=(24, 32, 96, 160), in_strides=(4, 8, 16, 32), out_channels=96, normalised=True),
    # A focal loss learns from every anchor, where sampling would seldom meet a hard one.
    rpn_head=dict(
        in_channels=96,
        feat_channels=48,
        anchor_generator=dict(scales=[1.5, 3.2, 7, 15], ratios=[0.4, 1.0, 2.5]),
        loss_cls=dict(type="FocalLoss", use_sigmoid=True, alpha=0.5),
        init_cfg=dict(
            type="Normal", layer="Conv2d", std=0.03, override=dict(type="Normal", name="rpn_cls", std=0.01, bias=-5)
        ),
    ),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(type="BalancedIoUAssigner", pos_iou_thr=0.5, neg_iou_thr=0.35),
            sampler=dict(_delete_=True, type="PseudoSampler"),
        ),
        rpn_proposal=dict(nms_pre=1500, max_per_img=200),
        rcnn=dict(sampler=dict(num=80, pos_fraction=0.5)),
    ),
    test_cfg=dict(rpn=dict(score_thr=0.25), rcnn=dict(nms=dict(iou_threshold=0.5))),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=96, roi_layer=dict(sampling_ratio=2)),
        bbox_head=dict(in_channels=96, fc_out_channels=256),
    ),
)

train_dataloader = dict(sampler=dict(type="InfiniteSampler"))
train_cfg = dict(max_iters=2400, val_interval=1200)
param_scheduler = [_base_.param_scheduler[0], dict(_base_.param_scheduler[1], begin=800, end=2400)]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=100))
log_processor = dict(by_epoch=False)
model_card = dict(terms="Research only, as DOTA and NWPU VHR-10 are.")

# What makes this a DF-RCNN, for the configs that inherit from it.
deformable_modules = dict(
    neck=dict(deformable=True, modulated=True),
    roi_head=dict(
        bbox_roi_extractor=dict(roi_layer=dict(type="DeformRoIPoolPack", output_channels=96, deform_fc_channels=64))
    ),
)
# At the full rate the samples drift off their objects, the more so on the coarse maps.
deformable_rates = dict(custom_keys=dict(conv_offset=dict(lr_mult=0.1), offset_fc=dict(lr_mult=0.3)))
