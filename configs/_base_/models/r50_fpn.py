# What the paper's detectors share: ResNet-50 with nothing frozen, and P3 to P7.
model = dict(
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[60.0], std=[45.0], pad_size_divisor=32, pad_value=-60 / 45
    ),
    backbone=dict(
        type="ResNet",
        depth=50,
        in_channels=1,
        norm_eval=False,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet50.tv_in1k"),
    ),
    neck=dict(
        type="FPN",
        in_channels=[256, 512, 1024, 2048],
        out_channels=256,
        start_level=1,
        add_extra_convs="on_output",
        num_outs=5,
    ),
    bbox_head=dict(in_channels=256),
    test_cfg=dict(
        nms_pre=3000, min_bbox_size=0, score_thr=0.05, nms=dict(type="nms", iou_threshold=0.5), max_per_img=1000
    ),
)
