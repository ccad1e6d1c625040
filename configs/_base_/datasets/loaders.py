# What every data set shares: one radar band at its own resolution. A data set adds its files and classes.
data_home = __import__("os").environ.get("MMDET_SAR_DATA", "data")

read_steps = [dict(type="LoadSARRaster"), dict(type="ScaleSARRaster", channels=1)]
pack_step = dict(type="PackDetInputs")
train_steps = [dict(type="LoadAnnotations"), dict(type="RandomFlip", prob=0.5)]

train_dataloader = dict(
    batch_size=8,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="SARDetDataset", pipeline=[*read_steps, *train_steps, pack_step]),
)
val_dataloader = test_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="SARDetDataset", test_mode=True, pipeline=[*read_steps, pack_step]),
)
val_evaluator = dict(type="SARDetMetric", choose_score_thr=True)
test_evaluator = dict(type="SARDetMetric", pr_curve="pr_curve.png")
