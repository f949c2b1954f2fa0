"""What the tests of deploy/ share. Each `check` script provides the programs that they run."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
DEPLOY = ROOT / "deploy"
