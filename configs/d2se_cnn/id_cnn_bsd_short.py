_base_ = "d2se_cnn_bsd_short.py"

model = dict(_delete_=True, type="IDCNN")
