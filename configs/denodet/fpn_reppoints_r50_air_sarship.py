_base_ = [
    "../_base_/models/reppoints_r50_fpn.py",
    "../_base_/datasets/air_sarship.py",
    "../_base_/schedules/adamw_72e.py",
    "../_base_/runtime.py",
]

model = dict(bbox_head=dict(num_classes=1))
