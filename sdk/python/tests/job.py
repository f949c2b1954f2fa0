"""The main file of the tests' jobs. It starts no SparkSession, which would take ten seconds."""

import argparse
import json
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--gate", type=Path, help="go on only when this file exists")
parser.add_argument("--fail", action="store_true")
options, _ = parser.parse_known_args()

print("arguments:", json.dumps(sys.argv[1:]), flush=True)
while options.gate and not options.gate.exists():
    time.sleep(0.05)
if options.fail:
    raise ValueError("no such table: \x1b[2Jorders")
print("done", flush=True)
