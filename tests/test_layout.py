import ast

import pytest
from helpers import ROOT

LAYERS = {
    "mmdet_sar_core": "errors files boxes geo rasters masks tiling labels simulation pictures filters predictors jobs",
    "mmdet_sar": "errors ops compat datasets models evaluation running engine export pictures finetuning apis",
}
STACK = {"torch", "torchvision", "mmdet", "mmcv", "mmengine"}
FOLDERS = [(package, layer) for package, layers in LAYERS.items() for layer in layers.split()[1:]]


def imports(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.name, f"{prefix}{alias.name}".split(".")) for alias in node.names)


@pytest.mark.parametrize(("package", "layer"), FOLDERS)
def test_a_folder_imports_only_from_those_above_it(package, layer):
    found, layers = list(imports(ROOT / package / layer)), LAYERS[package].split()
    assert found
    allowed = layers[: layers.index(layer) + 1]
    assert [(file, parts) for file, parts in found if parts[0] == package and parts[1] not in allowed] == []
    forbidden = (
        {"mmdet_sar", *STACK}
        if package == "mmdet_sar_core"
        else STACK - {"torch", "torchvision"}
        if layer == "ops"
        else ()
    )
    assert [(file, parts) for file, parts in found if parts[0] in {"mmdet_sar_cli", *forbidden}] == []


def test_every_folder_has_its_place():
    assert {(path.parts[-3], path.parent.name) for path in ROOT.glob("mmdet_sar*/*/__init__.py")} == set(FOLDERS)
