# The shipped `d2se-cnn`: the paper's network, told the number of looks. It is tested on Set12.
_base_ = "despeckle_unet.py"

model = dict(_delete_=True, type="D2SECNN", with_looks=True, identity_start=True)

__varied = [
    dict(type="RandomBackscatter", size=64, zoom=(0.8, 1.6), contrast=1.3),
    dict(type="AddSARSpeckle", looks=(1, 40), correlated=0.05),
]
train_dataloader = dict(
    batch_size=6,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(times=36, pipeline=[*_base_.read_steps, *__varied, _base_.pack_step]),
)
val_dataloader = dict(dataset=dict(variance=1 / 4.4))

train_cfg = dict(max_epochs=8, val_interval=1)
optim_wrapper = dict(optimizer=dict(type="MuonAdamW", lr=1e-3, weight_decay=0))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=40),
    dict(type="LinearLR", start_factor=1, end_factor=0.005, begin=1, end=8, convert_to_iter_based=True),
]
custom_hooks = [dict(type="FastCPUTrainingHook")]
