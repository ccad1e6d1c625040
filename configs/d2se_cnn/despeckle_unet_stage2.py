# The shipped despeckler's second stage adds aerial photographs, unblurred crops and more images of Sentinel-1's looks.
_base_ = "despeckle_unet.py"

load_from = "work_dirs/despeckle_unet/epoch_50.pth"

__first = _base_.train_dataloader.dataset
__speckle = dict(
    type="RandomChoice",
    transforms=[[__first.pipeline[3]], [dict(__first.pipeline[3], looks=(3.3, 7), correlated=0.25)]],
    prob=[0.65, 0.35],
)
__rest = [__speckle, _base_.pack_step]
__photographs = dict(__first, times=22, pipeline=[*__first.pipeline[:3], *__rest])
__sharp = dict(__first, times=32, pipeline=[*_base_.read_steps, dict(__first.pipeline[2], zoom=(1, 1)), *__rest])
__aerial = dict(
    __first,
    data_root=f"{_base_.data_home}/nwpu-vhr10/positive_image_set",
    share=(0, 1),
    times=57,
    pipeline=[
        dict(type="LoadSARRaster", bands=[2], keep=True),
        dict(type="GreyToAmplitude"),
        dict(type="RandomBackscatter", size=128, zoom=(0.35, 0.8), contrast=1.5),
        *__rest,
    ],
)
train_dataloader = dict(
    batch_size=48, dataset=dict(_delete_=True, type="ConcatDataset", datasets=[__photographs, __sharp, __aerial])
)
train_cfg = dict(max_epochs=12)
optim_wrapper = dict(optimizer=dict(lr=5e-4))
