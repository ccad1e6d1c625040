_base_ = "scene_folders.py"

data_root = f"{_base_.data_home}/air-sarship"

train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(data_root=data_root, metainfo=dict(classes=("ship",)))
)
