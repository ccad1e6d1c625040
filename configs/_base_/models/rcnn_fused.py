# A Faster R-CNN on one fused map of stride 4. A config adds the backbone and the neck's inputs.
__sampler = dict(type="RandomSampler", neg_pos_ub=-1)

model = dict(
    type="FasterRCNN",
    # LoadSARRaster keeps the file's order, RGB.
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], pad_size_divisor=16
    ),
    neck=dict(type="DFRCNNFusionNeck", out_channels=192),
    rpn_head=dict(
        type="DenseRPNHead",
        in_channels=192,
        feat_channels=128,
        anchor_generator=dict(
            type="AnchorGenerator", base_sizes=[10], scales=[2, 3, 4], ratios=[0.5, 1.0, 2.0], strides=[4]
        ),
        loss_bbox=dict(type="L1Loss"),
    ),
    roi_head=dict(
        type="StandardRoIHead",
        bbox_roi_extractor=dict(
            type="SingleRoIExtractor",
            roi_layer=dict(type="RoIAlign", output_size=7, sampling_ratio=0),
            out_channels=192,
            featmap_strides=[4],
        ),
        bbox_head=dict(
            type="Shared2FCBBoxHead",
            in_channels=192,
            fc_out_channels=1024,
            num_classes=1,
            loss_bbox=dict(type="L1Loss"),
        ),
    ),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(type="MaxIoUAssigner", pos_iou_thr=0.6, neg_iou_thr=0.3, min_pos_iou=0.2, ignore_iof_thr=0.5),
            sampler=dict(__sampler, num=256, pos_fraction=0.5, add_gt_as_proposals=False),
            allowed_border=-1,
            pos_weight=-1,
        ),
        rpn_proposal=dict(nms_pre=2000, max_per_img=1000, nms=dict(type="nms", iou_threshold=0.7), min_bbox_size=0),
        rcnn=dict(
            assigner=dict(
                type="MaxIoUAssigner", pos_iou_thr=0.5, neg_iou_thr=0.5, match_low_quality=False, ignore_iof_thr=0.5
            ),
            sampler=dict(__sampler, num=96, pos_fraction=0.33, add_gt_as_proposals=True),
            pos_weight=-1,
        ),
    ),
    # At stride 4 a vehicle excites over a hundred anchors, so a car park needs caps this high.
    test_cfg=dict(
        rpn=dict(
            score_thr=0.3, nms_pre=300000, max_per_img=15000, nms=dict(type="nms", iou_threshold=0.6), min_bbox_size=0
        ),
        rcnn=dict(score_thr=0.05, nms=dict(type="nms", iou_threshold=0.4), max_per_img=3000),
    ),
)
