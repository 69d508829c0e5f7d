import importlib.util
import json
import os
import sys
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

import pytest
from helpers import SHARED

from denoisecli.cli import run


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test sees the user's catalogue or cache. DENOISE_TEST_CACHE keeps compiled graphs between runs."""
    home = tmp_path_factory.mktemp("home")
    (home / "weights.toml").touch()
    os.environ["DENOISE_WEIGHTS"] = str(home / "weights.toml")
    os.environ["DENOISE_CACHE"] = os.environ.get("DENOISE_TEST_CACHE", str(home / "cache"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not strict JSON"))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        found = run([str(argument) for argument in arguments])
        outcome = Outcome(found, *capsys.readouterr())
        assert status in (None, found), outcome.err
        return outcome

    return call


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    return SHARED


@pytest.fixture(scope="session")
def spandrel():
    """Spandrel imports torchvision, but no denoiser uses it, and not every build of torch has one that matches."""
    if not importlib.util.find_spec("torchvision"):
        for name in ("", ".transforms", ".transforms.functional"):
            sys.modules[f"torchvision{name}"] = MagicMock(__spec__=ModuleSpec(f"torchvision{name}", None))
    return pytest.importorskip("spandrel")
