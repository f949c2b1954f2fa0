import os
import re
import subprocess
import sys

import pytest
from harness import MAIN_FILE, SDK

EXAMPLES = re.findall(r"```python\n(.*?)```", (SDK / "README.md").read_text(), re.DOTALL)
BLOCKING, ASYNCIO = EXAMPLES


@pytest.mark.parametrize(
    ("example", "expected"),
    [(BLOCKING, 'arguments: ["orders", "2024-02-29"]'), (ASYNCIO, "Queued")],
    ids=["sync", "asyncio"],
)
def test_the_example_runs_a_job(service, example, expected):
    env = {
        **os.environ,
        "FIRESTEEL_SERVER": service.url,
        "FIRESTEEL_TOKEN": service.token,
        "FIRESTEEL_CA_CERT": str(service.ca_cert),
    }
    command = [sys.executable, "-c", example, MAIN_FILE]

    lines = subprocess.check_output(command, env=env, text=True).splitlines()

    assert expected in lines
    assert lines[-1] == "SUCCEEDED"
