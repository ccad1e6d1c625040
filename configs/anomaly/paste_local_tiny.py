# What `mmdet-sar demo` fits: narrow, and from scratch, so that it needs no download.
_base_ = "paste_local.py"

model = dict(
    backbone=dict(type="ShortResNet", depth=12, base_channels=8, frozen_stages=-1, norm_eval=False, init_cfg=None),
    head=dict(in_channels=(8, 16, 32), channels=16, dropout=0, details_doubt=0),
)
_base_.train_dataloader.dataset.pipeline[2].update(size=96)
train_dataloader = dict(batch_size=8)
train_cfg = dict(max_epochs=1)
optim_wrapper = dict(optimizer=dict(lr=1e-2))
