"""The files in examples/, and the manual's own, are valid."""

import json

import pytest

import manual

FILES = sorted(path.name for path in (manual.ROOT / "examples").glob("*.yaml"))
JOBS = [name for name in FILES if "\nkind: Spark" in manual.read(f"examples/{name}")]
CONFIGS = [
    manual.read("examples/config.yaml"),
    *manual.blocks("docs/configuration.md", "yaml"),
    *manual.blocks("docs/console.md", "yaml"),
    *manual.blocks("docs/files.md", "yaml"),
    *manual.blocks("docs/notifications.md", "yaml"),
]


@pytest.mark.parametrize("name", JOBS)
def test_a_job_renders_without_warnings_and_the_cluster_takes_it(dev, name):
    values = name.replace(".yaml", ".params.yaml")
    flags = f"--params examples/{values}" if values in FILES else ""
    output = dev.output(f"firesteel render examples/{name} {flags} --server-dry-run -o json")
    assert json.loads(output)["kind"].startswith("Spark")


@pytest.mark.parametrize("text", CONFIGS, ids=range(len(CONFIGS)))
def test_a_configuration_passes_without_warnings(shell, tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    assert json.loads(shell.output(f"firesteel check-config {tmp_path}/config.yaml -o json"))
