_base_ = "../_base_/despeckling.py"

model = dict(type="LocalSpeckleFilter", method="lee")
