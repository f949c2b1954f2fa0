import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session")
def scripts(tmp_path_factory):
    """Main files for the local runner. None starts a SparkSession, which would take 10 s."""
    folder = tmp_path_factory.mktemp("scripts")
    (folder / "greet.py").write_text("print('hello from the driver')")
    (folder / "linger.py").write_text("import time; print('lingering'); time.sleep(1800)")
    return folder
