_base_ = "../_base_/despeckling.py"

model = dict(type="LogSpeckleFilter", method="bm3d")
