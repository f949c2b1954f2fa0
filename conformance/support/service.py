"""The service under test, and its command line."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .kube import Object
from .processes import free_port, serving
from .settings import Options


def binary() -> str:
    path = Path(os.environ["FIRESTEEL_BIN"]).resolve()
    if not path.is_file():
        raise RuntimeError(f"{path} is missing: run `cargo build`, or set FIRESTEEL_BIN")
    return str(path)


def cli(
    server: str, *arguments: str, folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    # The empty environment keeps the user's own FIRESTEEL_ variables out.
    command = [binary(), f"--server={server}", *arguments]
    return subprocess.run(command, env={}, cwd=folder, text=True, capture_output=True, timeout=120)


def paused_target(operator: str) -> str:
    """A target whose jobs stay in the queue."""
    return f"{operator}-paused"


@contextmanager
def running(
    options: Options, kubeconfig: Object, database_url: str, scratch: Path
) -> Iterator[str]:
    """Gives the service's URL."""
    paused = {paused_target(name): options.namespaces[name] for name in options.operators}
    targets = {
        target: {"namespace": namespace, "service_account": options.account}
        for target, namespace in (options.namespaces | paused).items()
    }
    # A job that brings no manifest goes to the operator that watches the namespace.
    for operator in options.operators:
        targets[operator]["operator"] = operator
    storage = {"storage": options.storage} if options.storage else {}
    (scratch / "config.json").write_text(json.dumps({"targets": targets} | storage))
    (scratch / "kubeconfig.json").write_text(json.dumps(kubeconfig))
    address = f"127.0.0.1:{free_port()}"
    server, log = f"http://{address}", scratch / "service.log"
    command = [
        binary(),
        "serve",
        f"--config={scratch}/config.json",
        f"--kubeconfig={scratch}/kubeconfig.json",
        f"--listen={address}",
        "--ui-listen=127.0.0.1:0",
    ]
    if options.files_host:
        command.append(f"--files-listen={options.files_host}:0")
    environment = {"DATABASE_URL": database_url}
    if options.storage:
        clouds = ("AWS_", "GOOGLE_", "AZURE_")
        environment |= {key: value for key, value in os.environ.items() if key.startswith(clouds)}

    def reaches_cluster() -> bool:
        status = cli(server, "status", "--output=json").stdout
        return bool(status and json.loads(status)["clusters"][0].get("reachable"))

    with serving(command, log, reaches_cluster, env=environment):
        for target in paused:
            cli(server, "target", "pause", target).check_returncode()
        yield server
        show_complaints(log)


def show_complaints(log: Path) -> None:
    lines = [line for line in log.read_text().splitlines() if " WARN " in line or " ERROR " in line]
    if lines:
        print("The service's last warnings:", *lines[-20:], sep="\n")
