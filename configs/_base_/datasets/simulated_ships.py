# Written by `mmdet-sar demo`.
_base_ = "loaders.py"

data_root = f"{_base_.data_home}/simulated-ships"
__files = dict(data_root=data_root, data_prefix=dict(img="images"), metainfo=dict(classes=("ship",)))

train_dataloader = dict(dataset=dict(__files, ann_file="train.json", holdout=dict(part="train", fraction=0.1)))
val_dataloader = dict(dataset=dict(__files, ann_file="train.json", holdout=dict(part="val", fraction=0.1)))
test_dataloader = dict(dataset=dict(__files, ann_file="test.json"))
