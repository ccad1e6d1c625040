_base_ = "fusion_vgg16_135_deform_pool.py"

model = dict(
    backbone=dict(
        _delete_=True,
        type="ResNet",
        depth=50,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(0, 1, 2),
        dcn=dict(type="DCN", deform_groups=1),
        stage_with_dcn=(False, True, True),
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet50.tv_in1k"),
    ),
    neck=dict(in_channels=(256, 512, 1024), in_strides=(4, 8, 16)),
)
