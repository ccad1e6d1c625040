# Optical, three bands. It has no official split: images whose number is divisible by 4 are the test set.
_base_ = "loaders.py"

data_root = f"{_base_.data_home}/nwpu-vhr10"
__classes = (
    "airplane",
    "ship",
    "storage tank",
    "baseball diamond",
    "tennis court",
    "basketball court",
    "ground track field",
    "harbor",
    "bridge",
    "vehicle",
)
__files = dict(
    data_root=data_root,
    ann_file="ground_truth",
    data_prefix=dict(img="positive_image_set"),
    metainfo=dict(classes=__classes),
)
__test_numbers = "([02468][048]|[13579][26])$"

read_steps = [dict(type="LoadSARRaster"), dict(type="ScaleSARRaster", method="optical", channels=3)]
__training = [*read_steps, *_base_.train_steps, _base_.pack_step]
__testing = [*read_steps, _base_.pack_step]

train_dataloader = dict(
    batch_size=2,
    dataset=dict(__files, exclude=__test_numbers, holdout=dict(part="train", fraction=0.15), pipeline=__training),
)
val_dataloader = dict(
    dataset=dict(__files, exclude=__test_numbers, holdout=dict(part="val", fraction=0.15), pipeline=__testing)
)
test_dataloader = dict(dataset=dict(__files, include=__test_numbers, pipeline=__testing))
test_evaluator = dict(classwise=True)
