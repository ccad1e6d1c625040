_base_ = "paste_finetune.py"

model = dict(freeze_after=0)
