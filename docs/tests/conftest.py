import os
import tempfile
from pathlib import Path

import pytest

from shell import Shell, wait_for


@pytest.fixture(scope="session")
def programs():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "firesteel").symlink_to(Path(os.environ["FIRESTEEL_BIN"]).resolve(strict=True))
        yield folder


@pytest.fixture(scope="session")
def shell(programs):
    return Shell(programs)


@pytest.fixture(scope="session")
def data_dir():
    # Not pytest's own folder, which the user that runs Postgres for root could not enter.
    with tempfile.TemporaryDirectory() as folder:
        yield folder


@pytest.fixture
def own_data_dir():
    """For a second stack, beside that of `dev`."""
    with tempfile.TemporaryDirectory() as folder:
        yield folder


@pytest.fixture(scope="session")
def dev(programs, data_dir):
    """A shell in a second terminal, beside `firesteel dev`."""
    with Shell(programs, FIRESTEEL_DATA_DIR=data_dir).serving("firesteel dev") as client:
        # On a busy machine the service can start before it has its cluster's schemas.
        for example in ["pi", "pi-apache"]:
            render = f"firesteel render examples/{example}.yaml"
            wait_for(lambda render=render: "warning:" not in client.output(render))
        yield client
