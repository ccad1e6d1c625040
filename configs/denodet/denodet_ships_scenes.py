# Scores images of any size by tiling and merging, as `mmdet-sar detect` does.
_base_ = "denodet_ships.py"

test_cfg = dict(type="SceneTestLoop", tile=1024)
