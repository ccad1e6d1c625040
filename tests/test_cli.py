import os
import subprocess
import sys

import pytest
from helpers import ROOT, sea, write_raster
from label_files import write_set
from mmengine.config import Config

from mmdet_sar.apis import load_config


def python(*arguments, path=None):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [*([path] if path else []), ROOT]))}
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, env=environment)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["--help"], 0, "doctor"),
        (["config", "list"], 0, "denodet_mobilenet_ssdd"),
        (["train", "--help"], 0, "--auto-scale-lr"),
        (["test", "only_a_config"], 2, "checkpoint"),
        (["train", "config", "--wrong"], 2, "--wrong"),
        (["data", "tile", "x", "--bands", "1,,2"], 2, "such as 1,2"),
    ],
)
def test_help_and_usage_errors_need_no_torch(arguments, status, text, tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit(99)")
    result = python("-m", "mmdet_sar_cli", *arguments, path=tmp_path)
    assert result.returncode == status
    assert text in result.stdout + result.stderr


def test_data_commands_need_no_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit(99)")
    for command, output in (("check", "report"), ("convert", "out.json"), ("tile", "tiles")):
        root = tmp_path / command
        arguments = [write_set(root, "voc"), "--images", root / "images", "-o", root / output]
        assert python("-m", "mmdet_sar_cli", "data", command, *arguments, path=tmp_path).returncode == 0
        assert (root / output).exists()


def test_the_shipped_models_need_no_torch_and_other_files_say_how_to_get_it(rng, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('absent')")
    scene = write_raster(tmp_path / "a.tif", sea(rng, (40, 50)).astype("u2"))
    for number, command in enumerate((["detect"], ["despeckle"], ["anomaly", "rx", "--window", "3,9"])):
        output = tmp_path / f"{number}.{'tif' if number else 'csv'}"
        assert (
            python("-m", "mmdet_sar_cli", *command, scene, "-o", output, "--overwrite", path=tmp_path).returncode == 0
        )
    result = python(
        "-m", "mmdet_sar_cli", "detect", scene, "-o", tmp_path / "a.csv", "--model", "ships-upright", path=tmp_path
    )
    (line,) = result.stderr.splitlines()
    assert all(words in line for words in ("runs in PyTorch", "mmdet-sar export", "Fix: pip install"))


def test_doctor_names_the_fix_for_a_broken_stack(tmp_path):
    for name in ("torch", "torchvision", "mmengine", "mmcv", "cv2"):
        (tmp_path / f"{name}.py").write_text("__version__ = '2.2.0'")
    (tmp_path / "mmdet.py").write_text("raise AssertionError('MMCV==2.2.0 is used but incompatible.')")
    result = python("-m", "mmdet_sar_cli", "doctor", path=tmp_path)
    assert result.returncode == 1
    assert "mmdet        does not import" in result.stdout
    assert result.stderr.strip().endswith("pip install mmcv-lite==2.1.0")
    assert "StackError" not in result.stderr


@pytest.mark.parametrize("tool", ["train.py", "test.py"])
def test_with_no_stack_a_tool_prints_the_one_line_that_fixes_it(tool):
    result = python("-S", ROOT / "tools" / tool, "config.py", "checkpoint.pth")
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "Fix: pip install torch torchvision mmengine==0.10.7 mmcv-lite==2.1.0 mmdet==3.3.0" in line


def test_a_shown_config_is_itself_a_config(cli, tmp_path):
    assert "denodet_mobilenet_ssdd" in cli("config", "list").split()
    (tmp_path / "flat.py").write_text(cli("config", "show", "denodet_fcos_r50_msar"), "utf-8")
    assert Config.fromfile(tmp_path / "flat.py").to_dict() == load_config("denodet_fcos_r50_msar").to_dict()


@pytest.mark.parametrize(
    "base",
    [
        "'mmdet_sar::denodet/denodet_mobilenet_ssdd.py'",
        "['mmdet_sar::denodet_mobilenet_ssdd']",
        "__import__('mmdet_sar').config_file('denodet_mobilenet_ssdd')",
    ],
)
def test_a_users_config_inherits_from_a_shipped_one(base, tmp_path):
    (tmp_path / "mine.py").write_text(f"_base_ = {base}\nmodel = dict(neck=dict(levels=(0,)))")
    neck = Config.fromfile(tmp_path / "mine.py").model.neck
    assert (neck.type, neck.levels) == ("TransDenoFPN", (0,))


def test_mistakes_get_one_line(cli, tmp_path, monkeypatch):
    assert "did you mean denodet_mobilenet_ssdd?" in cli("train", "denodet_mobilnet_ssdd", status=1)
    monkeypatch.setenv("MMDET_SAR_DATA", str(tmp_path / "nowhere"))
    last = cli("train", "denodet_tiny_simulated", "--work-dir", tmp_path, status=1).splitlines()[-1]
    assert last.startswith("Error: ")
    assert "$MMDET_SAR_DATA" in last
