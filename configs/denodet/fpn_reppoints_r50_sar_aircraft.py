_base_ = [
    "../_base_/models/reppoints_r50_fpn.py",
    "../_base_/datasets/sar_aircraft.py",
    "../_base_/schedules/adamw_12e.py",
    "../_base_/runtime.py",
]

model = dict(bbox_head=dict(num_classes=7))
