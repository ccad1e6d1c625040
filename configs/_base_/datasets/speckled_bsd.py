# The paper's data: grey photographs at 256², split 6:2:2, times Gamma speckle of the datasets' variance.
data_home = __import__("os").environ.get("MMDET_SAR_DATA", "data")

read_steps = [dict(type="LoadSARRaster", keep=True), dict(type="GreyToAmplitude")]
resize_step = dict(type="Resize", scale=(256, 256))
pack_step = dict(type="PackSpeckledInputs")
seeded_steps = [dict(type="AddSARSpeckle", seed=0), pack_step]

__images = dict(type="SARSpeckleDataset", data_root=f"{data_home}/gray-clean/BSD400", variance=1.0)
__testing = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False),
    collate_fn=dict(type="default_collate"),
    dataset=dict(__images, test_mode=True, pipeline=[*read_steps, resize_step, *seeded_steps]),
)
train_dataloader = dict(
    batch_size=16,
    num_workers=1,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    collate_fn=dict(type="default_collate"),
    dataset=dict(
        __images, share=(0, 0.6), times=10, pipeline=[*read_steps, resize_step, dict(type="AddSARSpeckle"), pack_step]
    ),
)
val_dataloader = dict(__testing, dataset=dict(__testing["dataset"], share=(0.6, 0.8)))
test_dataloader = dict(__testing, dataset=dict(__testing["dataset"], share=(0.8, 1)))
val_evaluator = test_evaluator = dict(type="DespeckleMetric")
