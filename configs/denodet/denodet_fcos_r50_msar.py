_base_ = "fpn_fcos_r50_msar.py"

# As in the paper: P3 and P4, a gate for every coefficient, and no identity start.
model = dict(neck=dict(type="TransDenoFPN", transdeno=[dict(grid_size=size, identity_init=False) for size in (32, 16)]))
