_base_ = "loaders.py"

data_root = f"{_base_.data_home}/hrsid"
__files = dict(data_root=data_root, data_prefix=dict(img="JPEGImages"), metainfo=dict(classes=("ship",)))
__training = dict(__files, ann_file="annotations/train2017.json")

train_dataloader = dict(dataset=dict(__training, holdout=dict(part="train", fraction=0.1)))
val_dataloader = dict(dataset=dict(__training, holdout=dict(part="val", fraction=0.1)))
test_dataloader = dict(dataset=dict(__files, ann_file="annotations/test2017.json"))
