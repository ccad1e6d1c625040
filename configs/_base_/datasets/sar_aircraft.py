_base_ = "scene_folders.py"

data_root = f"{_base_.data_home}/sar-aircraft"
__classes = ("A220", "A320/321", "A330", "ARJ21", "Boeing737", "Boeing787", "other")

train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(data_root=data_root, metainfo=dict(classes=__classes))
)
test_evaluator = dict(classwise=True)
