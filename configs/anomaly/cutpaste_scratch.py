_base_ = "paste_scratch.py"

_base_.train_dataloader.dataset.pipeline[3] = dict(type="PasteAnomalies", cut_paste=True)
