_base_ = "loaders.py"

data_root = f"{_base_.data_home}/msar"
__files = dict(
    data_root=data_root,
    ann_file="Annotations",
    data_prefix=dict(img="JPEGImages"),
    metainfo=dict(classes=("ship", "oil tank", "bridge", "aircraft")),
    # The labels are in Chinese. Some copies also have a stray class, W.
    class_map={"船只": "ship", "油罐": "oil tank", "桥梁": "bridge", "飞机": "aircraft", "W": None},
)
__resize = dict(type="Resize", scale=(256, 256), keep_ratio=True)
__training = [*_base_.read_steps, *_base_.train_steps, __resize, _base_.pack_step]
__testing = [*_base_.read_steps, __resize, _base_.pack_step]

train_dataloader = dict(
    batch_size=64,
    dataset=dict(__files, image_set="train.txt", holdout=dict(part="train", fraction=0.05), pipeline=__training),
)
val_dataloader = dict(
    dataset=dict(__files, image_set="train.txt", holdout=dict(part="val", fraction=0.05), pipeline=__testing)
)
test_dataloader = dict(dataset=dict(__files, image_set="val.txt", pipeline=__testing))
test_evaluator = dict(classwise=True)
