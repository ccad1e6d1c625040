Collections:
  - Name: DenoDet
    README: configs/denodet/README.md
  - Name: DF-RCNN
    README: configs/df_rcnn/README.md
  - Name: D2SE-CNN
    README: configs/d2se_cnn/README.md

Models:
  - Name: ships
    In Collection: DenoDet
    Config: configs/denodet/denodet_ships.py
    Weights: mmdet_sar_core/weights/ships.safetensors
    Results:
      - {Task: Object Detection, Dataset: SSDD, Metrics: {box AP: 65.3, box AP50: 96.0}}
  - Name: ships-upright
    In Collection: DenoDet
    Config: configs/denodet/denodet_ships_upright.py
    Weights: mmdet_sar_core/weights/ships-upright.safetensors
    Results:
      - {Task: Object Detection, Dataset: SSDD, Metrics: {box AP: 54.1}}
  - Name: vehicles
    In Collection: DF-RCNN
    Config: configs/df_rcnn/df_rcnn_mobilenet.py
    Weights: mmdet_sar_core/weights/vehicles.safetensors
    Results:
      - {Task: Object Detection, Dataset: "DOTA, KIT AIS and NWPU VHR-10", Metrics: {box AP: 58.0, box AP50: 94.2}}
  - Name: despeckle
    In Collection: D2SE-CNN
    Config: configs/d2se_cnn/despeckle_unet_radar.py
    Weights: mmdet_sar_core/weights/despeckle.safetensors
    Results:
      - {Task: Despeckling, Dataset: Set12 at one look, Metrics: {PSNR: 25.95}}
  - Name: d2se-cnn
    In Collection: D2SE-CNN
    Config: configs/d2se_cnn/d2se_cnn_any_looks.py
    Weights: mmdet_sar_core/weights/d2se-cnn.safetensors
    Results:
      - {Task: Despeckling, Dataset: Set12 at one look, Metrics: {PSNR: 25.87}}
  - Name: id-cnn
    In Collection: D2SE-CNN
    Config: configs/d2se_cnn/id_cnn_bsd_short.py
    Weights: mmdet_sar_core/weights/id-cnn.safetensors
    Results:
      - {Task: Despeckling, Dataset: BSD400 at one look, Metrics: {PSNR: 26.37}}
