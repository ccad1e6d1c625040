_base_ = "loaders.py"

data_root = f"{_base_.data_home}/ssdd"
__files = dict(
    data_root=data_root, ann_file="Annotations", data_prefix=dict(img="JPEGImages"), metainfo=dict(classes=("ship",))
)
# Ten training images are copies of test images.
__training = dict(__files, image_set="ImageSets/Main/train.txt", without_copies_of="ImageSets/Main/test.txt")

train_dataloader = dict(dataset=dict(__training, holdout=dict(part="train", fraction=0.08)))
val_dataloader = dict(dataset=dict(__training, holdout=dict(part="val", fraction=0.08)))
test_dataloader = dict(dataset=dict(__files, image_set="ImageSets/Main/test.txt"))
test_evaluator = dict(
    subsets=dict(
        inshore=f"{data_root}/ImageSets/Main/test_inshore.txt",
        offshore=f"{data_root}/ImageSets/Main/test_offshore.txt",
    )
)
