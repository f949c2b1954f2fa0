"""Notes its run in the folder that it is given, and ends when `go-on` appears there."""

import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
with (folder / "runs").open("a") as runs:
    runs.write("run\n")
print("line before", flush=True)
while folder.exists() and not (folder / "go-on").exists():
    time.sleep(0.05)
print("line after", flush=True)
