_base_ = [
    "../_base_/models/r50_fpn.py",
    "../_base_/datasets/msar.py",
    "../_base_/schedules/adamw_36e.py",
    "../_base_/runtime.py",
]

model = dict(
    type="FCOS",
    neck=dict(relu_before_extra_convs=True),
    bbox_head=dict(type="FCOSHead", num_classes=4, strides=[8, 16, 32, 64, 128]),
)
