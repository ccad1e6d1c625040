_base_ = "denodet_study.py"

# A gate for every coefficient of a training image's P3 and P4, and no identity start.
model = dict(neck=dict(transdeno=[dict(grid_size=size, identity_init=False) for size in (32, 16)]))
