"""What a run puts on the cluster before its first job, and removes after its last."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import yaml

from . import nodes
from .kube import (
    ACCOUNT,
    APACHE_APPLICATION,
    APACHE_CLUSTER,
    CONFIG_MAP,
    KUBEFLOW_APPLICATION,
    Kind,
    Kube,
    Object,
)
from .settings import ROOT, RUN_LABEL, Options

SPARK_UI_RULE = {"apiGroups": [""], "resources": ["pods/proxy"], "verbs": ["get", "create"]}


def powerless_account(run_name: str) -> str:
    return f"{run_name}-powerless"


@contextmanager
def installed(kube: Kube, options: Options, name: str) -> Iterator[str]:
    """Gives a token with the rights of deploy/rbac.yaml and for Spark UIs, and no others."""
    namespaces = sorted(set(options.namespaces.values()))
    for namespace in namespaces:
        if kube.get(ACCOUNT, namespace, options.account) is None:
            raise RuntimeError(f"namespace {namespace} has no service account {options.account}")

    home = namespaces[0]
    with ExitStack() as stack:
        for namespace in namespaces:
            powerless = ACCOUNT.new({"name": powerless_account(name)})
            for manifest in [*service_rights(name, home), job_scripts(name), powerless]:
                metadata = manifest["metadata"]
                metadata["labels"] = {RUN_LABEL: name}
                kube.create(namespace, manifest)
                stack.callback(kube.delete, Kind.of(manifest), namespace, metadata["name"])
        stack.callback(delete_jobs, kube, options, name)
        if options.disruptive:
            stack.callback(nodes.restore, kube, name)
        yield kube.token(home, name)


def service_rights(name: str, home: str) -> list[Object]:
    """deploy/rbac.yaml under the run's name, so that it leaves a real installation alone."""
    manifests = list(yaml.safe_load_all((ROOT / "deploy/rbac.yaml").read_text()))
    for manifest in manifests:
        manifest["metadata"]["name"] = name
        if manifest["kind"] == "Role":
            manifest["rules"].append(SPARK_UI_RULE)
        if manifest["kind"] == "RoleBinding":
            manifest["roleRef"]["name"] = name
            manifest["subjects"] = [{"kind": "ServiceAccount", "name": name, "namespace": home}]
    return manifests


def job_scripts(name: str) -> Object:
    scripts = {path.name: path.read_text() for path in (ROOT / "conformance/jobs").glob("*.py")}
    return CONFIG_MAP.new({"name": name}, data=scripts)


def delete_jobs(kube: Kube, options: Options, name: str) -> None:
    """Each scenario removes its own job, unless the run is interrupted."""
    for target, namespace in options.namespaces.items():
        is_apache = target == "apache"
        for kind in [APACHE_APPLICATION, APACHE_CLUSTER] if is_apache else [KUBEFLOW_APPLICATION]:
            for resource in kube.find(kind, namespace, label_selector=f"{RUN_LABEL}={name}"):
                kube.delete(kind, namespace, resource["metadata"]["name"])
