_base_ = ["datasets/speckled_bsd.py", "runtime.py"]

default_hooks = dict(visualization=dict(type="DespeckleVisualizationHook"))
custom_hooks = [dict(type="FastCPUTrainingHook", bf16=False)]
# The paper gives no length. An epoch here is ten passes.
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=100, val_interval=10)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="Adam", lr=2e-4, weight_decay=1e-5))
model_card = dict(true_mean=True, terms="Research only and not commercial, as the Berkeley Segmentation Dataset is.")
