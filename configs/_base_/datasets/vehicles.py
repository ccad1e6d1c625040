# Aerial vehicles from KIT AIS and NWPU VHR-10, split by scene: neighbouring KIT frames show the same cars.
_base_ = "loaders.py"

__shared = dict(type="SARDetDataset", metainfo=dict(classes=("vehicle",)))
__kit = dict(
    __shared,
    data_root=f"{_base_.data_home}/kit-vehicles",
    ann_file=".",
    class_map={"cyclist": None, "*": "vehicle"},
)
__nwpu = dict(
    __shared,
    data_root=f"{_base_.data_home}/nwpu-vhr10",
    ann_file="ground_truth",
    data_prefix=dict(img="positive_image_set"),
    class_map={"*": None},
)
# Only these NWPU images have their vehicles labelled.
__labelled = r"^(?=133|369|3[7-9]|4[0-4]|45[0-3])"
__test_numbers = r"\d([02468][048]|[13579][26])$"

read_steps = [dict(type="LoadSARRaster", keep=True), dict(type="ScaleSARRaster", method="optical", channels=3)]
__mosaic = dict(
    type="ObjectMosaic",
    size=320,
    zoom=(0.45, 1.4),
    on_object=0.65,
    whole=0.3,
    per_crop=[dict(type="PhotoMetricDistortion")],
)
__training = [*read_steps, dict(type="LoadAnnotations"), __mosaic]
# KIT's training cars all lie along one street. Their boxes are tight, so they can be turned to other headings.
__turning = [
    dict(type="Rotate", prob=0.6, max_mag=45.0),
    dict(type="FilterAnnotations", min_gt_bbox_wh=(6, 6), keep_empty=False),
]
# Lazy, because DetInferencer builds the test set only to ask for its colours.
__testing = dict(test_mode=True, lazy_init=True, pipeline=[*read_steps, _base_.pack_step])
__joined = dict(_delete_=True, type="ConcatDataset")

train_dataloader = dict(
    batch_size=4,
    num_workers=2,
    # The mosaic's pool of images lives in the worker.
    persistent_workers=True,
    dataset=dict(
        _delete_=True,
        type="RepeatDataset",
        times=7,
        dataset=dict(
            type="ConcatDataset",
            datasets=[
                dict(
                    type="RepeatDataset",
                    times=3,
                    dataset=dict(__kit, include=r"^MOS1\d\d$", pipeline=[*__training, *__turning, _base_.pack_step]),
                ),
                dict(
                    __nwpu, include=__labelled, exclude=f"3$|{__test_numbers}", pipeline=[*__training, _base_.pack_step]
                ),
            ],
        ),
    ),
)
val_dataloader = dict(
    dataset=dict(
        __joined,
        datasets=[
            dict(__kit, include=r"^MOS\d\d$", **__testing),
            dict(__nwpu, include=__labelled + r"\d\d3", **__testing),
        ],
    )
)
test_dataloader = dict(
    dataset=dict(
        __joined,
        datasets=[
            dict(__kit, include="^MunichStreet02", **__testing),
            dict(__nwpu, include=__labelled + __test_numbers, **__testing),
        ],
    )
)
test_evaluator = dict(
    subsets=dict(
        kit=dict(include="MOS"), nwpu=dict(include=r"^\d"), dense=dict(min_objects=20), sparse=dict(max_objects=19)
    )
)
