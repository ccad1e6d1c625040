# The shipped despeckler. It learns from photographs and simulated radar scenes, and is tested on Set12 at one look.
_base_ = "../_base_/despeckling.py"

model = dict(type="DespeckleUNet")

__varied = [
    dict(type="RandomBackscatter", size=128, zoom=(0.75, 1.5), contrast=2, simulated=0.17),
    dict(type="AddSARSpeckle", looks=(0.8, 150), correlated=0.4, points=0.2, misstated=0.3, rounded=0.06),
]
__unresized = [*_base_.read_steps, *_base_.seeded_steps]
train_dataloader = dict(
    batch_size=32, dataset=dict(share=(0, 0.96), times=50, pipeline=[*_base_.read_steps, *__varied, _base_.pack_step])
)
val_dataloader = dict(dataset=dict(share=(0.96, 1), pipeline=__unresized))
test_dataloader = dict(
    dataset=dict(data_root=f"{_base_.data_home}/gray-clean/Set12", share=(0, 1), pipeline=__unresized)
)

train_cfg = dict(max_epochs=50, val_interval=10)
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=1.2e-3, betas=(0.9, 0.97), weight_decay=0.02), clip_grad=dict(max_norm=0.5)
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, by_epoch=False, end=200),
    dict(type="CosineAnnealingLR", begin=2, eta_min_ratio=0.005, convert_to_iter_based=True),
]
