# Large scenes in train/, val/ and test/, each with images/ and labels/. Training takes 512-pixel crops;
# scoring takes whole scenes.
_base_ = "loaders.py"

__crop = dict(type="RandomCrop", crop_size=(512, 512), allow_negative_crop=True)

train_dataloader = dict(
    batch_size=32,
    dataset=dict(
        ann_file="train/labels",
        data_prefix=dict(img="train/images"),
        pipeline=[*_base_.read_steps, *_base_.train_steps, __crop, _base_.pack_step],
    ),
)
val_dataloader = dict(dataset=dict(ann_file="val/labels", data_prefix=dict(img="val/images")))
test_dataloader = dict(dataset=dict(ann_file="test/labels", data_prefix=dict(img="test/images")))
