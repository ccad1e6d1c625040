# Ships of several sensors, and land without any. Validation holds out whole scenes wherever they are named.
_base_ = "ssdd.py"

__home, __ship = _base_.data_home, dict(classes=("ship",))
__held_scenes = "P00(06|15|23|31|39|55|79|83|87|93)|P01(09|21|33)"
__hrsid = dict(
    type="SARDetDataset",
    data_root=f"{__home}/hrsid",
    ann_file="annotations/train2017.json",
    data_prefix=dict(img="JPEGImages"),
    metainfo=__ship,
)
__ais = dict(
    type="AISChipDataset", data_root=f"{__home}/opensarship", ann_file="ships.csv", data_prefix=dict(img="chips")
)
__town = dict(type="SARBackgroundDataset", data_root=f"{__home}/s1-land", metainfo=__ship)
__fields = dict(__town, data_root=f"{__home}/s1-clean")


def __read(*before_scaling, **outlines):
    scale = dict(type="ScaleSARRaster", channels=1)
    return [dict(type="LoadSARRaster", keep=True), *before_scaling, scale, dict(type="LoadSAROutlines", **outlines)]


def __repeated(times, dataset):
    return dict(type="RepeatDataset", times=times, dataset=dataset)


__shared_level = dict(type="RandomSharedLevel", prob=0.35)
__speckled = dict(type="RandomSARRadiometry", gain=1.3, gamma=1.5, speckle_prob=0.5)
ship_sets = [
    dict(_base_.train_dataloader.dataset, pipeline=__read(__shared_level, blur=2.5, offset=0.5)),
    __repeated(2, dict(__hrsid, exclude=__held_scenes, pipeline=__read(__shared_level, blur=2.5))),
    __repeated(2, dict(__ais, include="^(?!84AB|2D00)", pipeline=__read())),
    dict(__town, include="^(?!087|088|003|004)", pipeline=__read()),
    __repeated(3, dict(__fields, include="marais1", region=(2048, 0, 6100, 1016), pipeline=[*__read(), __speckled])),
    # Its water, which has ships, lies below this.
    __repeated(3, dict(__fields, include="lely", region=(0, 0, 3050, 680), pipeline=[*__read(), __speckled])),
]

__plain = dict(test_mode=True, pipeline=_base_.val_dataloader.dataset.pipeline)
val_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type="ConcatDataset",
        datasets=[
            _base_.val_dataloader.dataset,
            dict(__hrsid, include=__held_scenes, **__plain),
            dict(__ais, include="^(84AB|2D00)", **__plain),
            dict(__town, include="087|088|003|004", tile=1024, **__plain),
            dict(__fields, include="marais1", region=(0, 0, 2048, 1016), tile=1024, **__plain),
        ],
    )
)
val_evaluator = dict(
    subsets=dict(ssdd=dict(include=r"^\d{6}$"), hrsid=dict(include="^P0"), opensarship=dict(include="^(84AB|2D00)"))
)
