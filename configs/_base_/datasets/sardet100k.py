_base_ = "loaders.py"

data_root = f"{_base_.data_home}/sardet-100k"
__classes = ("ship", "aircraft", "car", "tank", "bridge", "harbor")
__files = dict(data_root=data_root, data_prefix=dict(img="JPEGImages"), metainfo=dict(classes=__classes))
__resize = dict(type="Resize", scale=(512, 512), keep_ratio=False)
__training = [*_base_.read_steps, *_base_.train_steps, __resize, _base_.pack_step]
__testing = [*_base_.read_steps, __resize, _base_.pack_step]

train_dataloader = dict(batch_size=16, dataset=dict(__files, ann_file="Annotations/train.json", pipeline=__training))
val_dataloader = dict(dataset=dict(__files, ann_file="Annotations/val.json", pipeline=__testing))
test_dataloader = dict(dataset=dict(__files, ann_file="Annotations/test.json", pipeline=__testing))
test_evaluator = dict(classwise=True)
