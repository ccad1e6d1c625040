# The shipped `despeckle`: the second stage of despeckle_unet, with Sentinel-1 scenes as references.
_base_ = "despeckle_unet.py"

load_from = "work_dirs/despeckle_unet/epoch_50.pth"

__photographs = _base_.train_dataloader.dataset
__speckle = __photographs.pipeline[3]
__as_radar = [
    dict(type="RandomBackscatter", size=128, zoom=(0.7, 1.2), contrast=1.4),
    dict(__speckle, looks=(1, 4), correlated=0.9, response=(0.45, 0.65, 1.2), points=0.1),
]


def __radar(name, part, *steps, **settings):
    pipeline = [*_base_.read_steps, *steps, _base_.pack_step]
    root = f"{_base_.data_home}/s1-clean/{name}.png"
    return dict(type="SARSpeckleDataset", data_root=root, part=part, variance=1.0, pipeline=pipeline, **settings)


train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(
        _delete_=True,
        type="ConcatDataset",
        datasets=[
            dict(__photographs, times=20),
            __radar("marais1", (1024, 0, 7168, 1024), *__as_radar, tile=256, times=32),
            __radar("lely", (0, 0, 2304, 1024), *__as_radar, tile=256, times=64),
        ],
    ),
)
__single_look = dict(type="AddSARSpeckle", correlated=1, response=(0.6, 0.7, 0.8), seed=0)
val_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type="ConcatDataset",
        datasets=[
            __radar("marais1", (0, 0, 1024, 1024), __single_look, tile=512, test_mode=True),
            __radar("lely", (2304, 0, 768, 1024), __single_look, tile=512, test_mode=True),
        ],
    )
)

train_cfg = dict(max_epochs=8, val_interval=1)
optim_wrapper = dict(optimizer=dict(type="MuonAdamW", lr=4e-4, weight_decay=0))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=30),
    dict(type="LinearLR", start_factor=1, end_factor=0.005, end=8, convert_to_iter_based=True),
]
custom_hooks = [dict(type="FastCPUTrainingHook"), dict(type="ValidateStartHook")]
model_card = dict(
    terms="Research only and not commercial, as the Berkeley Segmentation Dataset is. "
    "Contains modified Copernicus Sentinel data."
)
