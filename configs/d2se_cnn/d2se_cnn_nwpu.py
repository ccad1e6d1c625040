_base_ = "d2se_cnn_bsd.py"

train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(data_root=f"{_base_.data_home}/nwpu-vhr10/positive_image_set")
)
