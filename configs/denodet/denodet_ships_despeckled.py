# The shipped detector on despeckled images, to test the paper's claim that despeckling loses targets.
_base_ = "denodet_ships.py"

__steps = [_base_.read_steps[0], dict(type="DespeckleSARRaster"), _base_.read_steps[1], _base_.pack_step]
test_dataloader = dict(dataset=dict(pipeline=__steps))
