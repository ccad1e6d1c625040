"""Import the plugin, then run mmdet's own train script with the same arguments."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from mmdet_sar_cli.scripts import run_mmdet_script

    run_mmdet_script("train", sys.argv[1:])
