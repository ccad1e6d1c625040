_base_ = "mmdet::_base_/default_runtime.py"

custom_imports = dict(imports=["mmdet_sar"])
randomness = dict(seed=0)
default_hooks = dict(
    # The best is by the metric's first figure: AP, or PSNR.
    checkpoint=dict(max_keep_ckpts=2, save_best="auto", rule="greater"),
    threshold=dict(type="ValidatedThresholdHook"),
    visualization=dict(type="SARVisualizationHook"),
)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
