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

read_steps = [dict(type="LoadSARRaster"), dict(type="ScaleSARRaster", method="optical", channels=3)]
__mosaic = dict(
    type="ObjectMosaic",
    size=192,
    zoom=(0.5, 1.25),
    on_object=0.65,
    whole=0.3,
    per_crop=[dict(type="PhotoMetricDistortion")],
)
__training = dict(pipeline=[*read_steps, dict(type="LoadAnnotations"), __mosaic, _base_.pack_step])
__testing = dict(test_mode=True, pipeline=[*read_steps, _base_.pack_step])
__joined = dict(_delete_=True, type="ConcatDataset")

train_dataloader = dict(
    batch_size=4,
    num_workers=1,
    # The mosaic's pool of images lives in the worker.
    persistent_workers=True,
    dataset=dict(
        _delete_=True,
        type="RepeatDataset",
        times=6,
        dataset=dict(
            type="ConcatDataset",
            datasets=[
                dict(__kit, include=r"^MOS1\d\d$", **__training),
                dict(__nwpu, include=__labelled, exclude=f"3$|{__test_numbers}", **__training),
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
