"""Runs the binary as the image would, with bubblewrap in a container engine's place.

It is process 1, under the image's user and without capabilities, on a read-only root that holds
only itself and its libraries. Its network is the host's.
"""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import DEPLOY
from .programs import PATIENCE, eventually, run, running
from .service import binary


def final_stage():
    """The instructions of the Dockerfile's last stage, each with its last arguments."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ").rpartition("\nFROM ")[2]
    return dict(re.findall(r"^([A-Z]+) (.*)$", text, re.MULTILINE))


def libraries():
    return re.findall(r"(/\S+) \(0x", run("ldd", binary()))


@dataclass
class Container:
    process: subprocess.Popen
    log: Path
    pid: int

    def stop(self):
        """Stops it as Kubernetes would, and gives the exit code."""
        os.kill(self.pid, signal.SIGTERM)
        return self.exit_code()

    def exit_code(self):
        return self.process.wait(PATIENCE)


@contextlib.contextmanager
def container(folder, *, args=None, env=(), mounts=(), user=None, network=True):
    """`mounts` holds (source, path, is read-only)."""
    image = final_stage()
    entrypoint = json.loads(image["ENTRYPOINT"])
    uid, gid = user or image["USER"].split(":")
    variables = dict(word.split("=", 1) for word in shlex.split(image["ENV"])) | dict(env)
    files = [(binary(), entrypoint[0], True), *((path, path, True) for path in libraries())]

    log, info = folder / "container.log", folder / "container.json"
    command = ["bwrap", "--unshare-all", *(["--share-net"] if network else [])]
    command += ["--as-pid-1", "--die-with-parent", "--uid", str(uid), "--gid", str(gid)]
    command += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--clearenv"]
    for name, value in variables.items():
        command += ["--setenv", name, value]
    for source, path, is_read_only in [*files, *mounts]:
        command += ["--ro-bind" if is_read_only else "--bind", str(source), path]
    with info.open("w") as pipe:
        command += ["--remount-ro", "/", "--chdir", "/", "--info-fd", str(pipe.fileno())]
        command += [*entrypoint, *(args or json.loads(image["CMD"]))]
        with running(command, log, pass_fds=[pipe.fileno()]) as process:
            pid = eventually("bubblewrap", lambda: re.search(r'pid": (\d+)', info.read_text()))
            yield Container(process, log, int(pid[1]))
