# 1.5 M parameters, with a stride-4 level for small ships.
model = dict(
    type="GFL",
    # One mean and deviation serve any number of bands. Padding is black, like nodata.
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[60.0], std=[45.0], pad_size_divisor=32, pad_value=-60 / 45
    ),
    backbone=dict(
        type="SARMobileNetV2",
        in_channels=1,
        out_indices=(1, 2, 4, 5),
        frozen_stages=1,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/mobilenetv2_100.ra_in1k"),
    ),
    neck=dict(
        type="FPN",
        in_channels=[24, 32, 96, 160],
        out_channels=48,
        num_outs=4,
        norm_cfg=dict(type="BN"),
        act_cfg=dict(type="ReLU"),
    ),
    bbox_head=dict(
        type="VotingGFLHead",
        num_classes=1,
        in_channels=48,
        feat_channels=32,
        stacked_convs=1,
        # Group norm would tie each score to the rest of the image, and amplify empty sea.
        norm_cfg=None,
        reg_max=10,
        anchor_generator=dict(
            type="AnchorGenerator", ratios=[1.0], octave_base_scale=5, scales_per_octave=1, strides=[4, 8, 16, 32]
        ),
        loss_cls=dict(type="QualityFocalLoss", use_sigmoid=True, beta=2.0),
        loss_bbox=dict(type="GIoULoss", loss_weight=2.0),
    ),
    train_cfg=dict(assigner=dict(type="ATSSAssigner", topk=9, ignore_iof_thr=0.5), allowed_border=-1, pos_weight=-1),
    test_cfg=dict(
        nms_pre=20000, min_bbox_size=0, score_thr=0.03, nms=dict(type="nms", iou_threshold=0.6), max_per_img=5000
    ),
)
