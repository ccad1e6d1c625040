_base_ = [
    "../_base_/models/rcnn_fused.py",
    "../_base_/datasets/vehicles.py",
    "../_base_/schedules/rcnn_12e.py",
    "../_base_/runtime.py",
]

model = dict(
    backbone=dict(
        type="DeformableVGG",
        out_groups=(1, 3, 5),
        deformable_groups=(),
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/vgg16.tv_in1k"),
    ),
    neck=dict(in_channels=(64, 256, 512), in_strides=(1, 4, 16)),
)
