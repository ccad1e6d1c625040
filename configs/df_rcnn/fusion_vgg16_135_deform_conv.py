_base_ = "fusion_vgg16_135.py"

model = dict(backbone=dict(deformable_groups=(1, 3, 5)))
