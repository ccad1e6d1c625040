import os
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings
from mmengine.registry import init_default_scope

import mmdet_sar  # noqa: F401
from mmdet_sar_cli.main import main
from mmdet_sar_core.simulation.ships import write_ship_set

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker("real_data")


@pytest.fixture(autouse=True)
def _seeded():
    init_default_scope("mmdet")
    torch.manual_seed(0)
    np.random.seed(0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def real_data():
    root = os.environ.get("MMDET_SAR_DATA")
    if not root or not Path(root, "ssdd").is_dir():
        pytest.skip("MMDET_SAR_DATA does not point at the real data")
    return Path(root).resolve()


@pytest.fixture(scope="session")
def simulated_home(tmp_path_factory):
    """A value for MMDET_SAR_DATA that holds a few simulated ships."""
    home = tmp_path_factory.mktemp("data")
    write_ship_set(home / "simulated-ships", {"train": 24, "test": 3}, size=96)
    return home


@pytest.fixture
def cli():
    """Run a command in this process; return what it printed, after checking its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
