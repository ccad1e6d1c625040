_base_ = "fusion_vgg16_135.py"

model = dict(
    roi_head=dict(
        bbox_roi_extractor=dict(roi_layer=dict(type="DeformRoIPoolPack", output_channels=192, deform_fc_channels=256))
    )
)
