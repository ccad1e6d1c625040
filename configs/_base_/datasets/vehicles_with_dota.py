# The KIT and NWPU vehicles with eight DOTA scenes, for vehicles of 10 to 300 pixels.
_base_ = "vehicles.py"

__dota = dict(
    type="SARDetDataset",
    data_root=f"{_base_.data_home}/dota-vehicles",
    ann_file="annotations.json",
    data_prefix=dict(img="images"),
    metainfo=dict(classes=("vehicle",)),
)
# One scene has all the buses and one the lorries, so most parts are strips: left, top, width and height.
__train = dict(
    P0002=(480, 0, 1620, 2086), P0010=(340, 0, 1120, 1865), P0020=(0, 1024, 5058, 3415), P0023=(0, 0, 2413, 3600)
)
__val = dict(P0002=(0, 0, 480, 2086), P0010=(0, 0, 340, 1865), P0020=(0, 0, 2048, 1024))
__test = dict(
    P0002=(2100, 0, 457, 2086), P0010=(1460, 0, 386, 1865), P0023=(768, 3600, 1536, 1024), P0025=(0, 0, 2048, 1024)
)

__read = [*_base_.read_steps, dict(type="LoadAnnotations")]
__mosaic = dict(
    type="ObjectMosaic",
    size=320,
    zoom=(0.4, 2.2),
    unzoomed=0.2,
    lengths=(13, 340),
    enlarged=0.4,
    on_object=0.7,
    whole=0.3,
    pool=192,
    per_crop=[dict(type="PhotoMetricDistortion")],
)
__kit, __nwpu = _base_.train_dataloader.dataset.dataset.datasets
__turning = __kit.dataset.pipeline[-3:-1]
__tiles = dict(__dota, tile=640, regions=__train, pipeline=__read)
__sets = [
    dict(__tiles, include="P0000|P0021", filter_cfg=dict(filter_empty_gt=True)),
    # Their tiles without a vehicle show boats, roofs and aircraft.
    dict(__tiles, include="P0001|P0020|P0023"),
    dict(type="RepeatDataset", times=3, dataset=dict(__tiles, include="P0002|P0010")),
    dict(type="RepeatDataset", times=2, dataset=dict(__kit.dataset, pipeline=[*__read, *__turning])),
    dict(__nwpu, pipeline=__read),
]
train_dataloader = dict(
    num_workers=0,
    persistent_workers=False,
    dataset=dict(
        _delete_=True,
        type="MultiImageMixDataset",
        dataset=dict(type="ConcatDataset", datasets=__sets),
        pipeline=[__mosaic, _base_.pack_step],
    ),
)


def __scored(regions, others):
    settings = dict(test_mode=True, lazy_init=True, pipeline=others[0].pipeline)
    return dict(datasets=[*others, dict(__dota, include="|".join(regions), regions=regions, **settings)])


val_dataloader = dict(dataset=__scored(__val, _base_.val_dataloader.dataset.datasets))
test_dataloader = dict(dataset=__scored(__test, _base_.test_dataloader.dataset.datasets))
val_evaluator = test_evaluator = dict(subsets=dict(_base_.test_evaluator.subsets, dota=dict(include="^P0")))
