_base_ = [
    "../_base_/models/r50_fpn.py",
    "../_base_/datasets/sardet100k.py",
    "../_base_/schedules/adamw_12e.py",
    "../_base_/runtime.py",
]

model = dict(
    type="GFL",
    bbox_head=dict(
        type="GFLHead",
        num_classes=6,
        anchor_generator=dict(
            type="AnchorGenerator", ratios=[1.0], octave_base_scale=8, scales_per_octave=1, strides=[8, 16, 32, 64, 128]
        ),
        loss_cls=dict(type="QualityFocalLoss", use_sigmoid=True, beta=2.0),
        loss_bbox=dict(type="GIoULoss", loss_weight=2.0),
    ),
    train_cfg=dict(assigner=dict(type="ATSSAssigner", topk=9), allowed_border=-1, pos_weight=-1),
    test_cfg=dict(nms=dict(iou_threshold=0.6)),
)
