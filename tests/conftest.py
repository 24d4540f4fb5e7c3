import os
from pathlib import Path

import pytest

# Test workers already fill the cores, and the matrices are small.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    """The folder of real logs and trajectories that lies beside a developer's checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared, which holds the real logs and trajectories, is absent")
    return folder


@pytest.fixture(scope="session")
def samples():
    """One stored file of each format version."""
    return Path(__file__).with_name("samples")


@pytest.fixture
def gustline(capsys):
    """Run the command in this process, and return its exit code, output and errors."""
    from gustline.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return run
