# Real scenes have no clean version, so they get ENL, Cv and the ratio image alone.
_base_ = "despeckle_unet.py"

test_dataloader = dict(
    dataset=dict(
        data_root=f"{_base_.data_home}/sar-real",
        variance=None,
        pipeline=[dict(type="LoadSARRaster"), _base_.pack_step],
    )
)
