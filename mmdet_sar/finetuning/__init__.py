"""The parts of ``mmdet-sar finetune``: its data, starting weights, config and report."""
