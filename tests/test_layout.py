import ast

import pytest
from helpers import ROOT

LAYERS = ["errors", "ops", "io", "tiling", "compat", "datasets", "models", "evaluation", "engine", "apis"]
FORBIDDEN = {"ops": {"mmdet", "mmcv", "mmengine"}, "io": {"torch", "mmdet", "mmcv", "mmengine"}}


def imports(layer):
    for path in (ROOT / "mmdet_sar" / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.name, f"{prefix}{alias.name}".split(".")) for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_a_folder_imports_only_from_those_above_it(layer):
    found = list(imports(layer))
    assert found
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    assert [(file, parts) for file, parts in found if parts[0] == "mmdet_sar" and parts[1] not in allowed] == []
    assert [(file, parts) for file, parts in found if parts[0] in {"mmdet_sar_cli", *FORBIDDEN.get(layer, ())}] == []


def test_every_folder_has_its_place():
    assert {path.parent.name for path in ROOT.glob("mmdet_sar/*/__init__.py")} == set(LAYERS[1:])
