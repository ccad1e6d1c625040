# For comparisons: 3,000 steps on 128² crops, at a higher rate that decays.
_base_ = "d2se_cnn_bsd.py"

__crop = [dict(type="RandomBackscatter", size=128), dict(type="AddSARSpeckle"), _base_.pack_step]
train_dataloader = dict(dataset=dict(pipeline=[*_base_.read_steps, _base_.resize_step, *__crop]))
train_cfg = dict(max_epochs=20, val_interval=20)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
param_scheduler = [dict(type="CosineAnnealingLR", eta_min_ratio=0.01, convert_to_iter_based=True)]
