_base_ = "r50_fpn.py"

__norm = dict(type="GN", num_groups=32)
__stage = dict(assigner=dict(type="MaxIoUAssigner", pos_iou_thr=0.5, neg_iou_thr=0.4), allowed_border=-1, pos_weight=-1)

model = dict(
    type="RepPointsDetector",
    neck=dict(add_extra_convs="on_input", norm_cfg=__norm),
    bbox_head=dict(type="RepPointsHead", transform_method="minmax", use_grid_points=True, norm_cfg=__norm),
    train_cfg=dict(init=__stage, refine=__stage),
)
