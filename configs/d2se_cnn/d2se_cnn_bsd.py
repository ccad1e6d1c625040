_base_ = "../_base_/despeckling.py"

# The 16 ablations: loss "l1" or "l2", tv_weight 0 or 0.002, and the two switches.
model = dict(type="D2SECNN", loss="l1", tv_weight=0, downsample=True, se=True)
