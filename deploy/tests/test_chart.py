"""What the chart renders and refuses."""

import codecs
import json
import re
import tomllib

import pytest
import yaml

from support import DEPLOY, ROOT
from support.chart import CHART, EXAMPLE_VALUES, helm, of_kind, only, render, rights, service_rights
from support.programs import ProgramError
from support.service import resolve_targets

REMOTE = {"kubeconfig": "/etc/west.yaml"}
CONSOLE = {"enabled": True, "host": "console.example", "tlsSecret": "console-tls"}
SPARK_UI = {"enabled": True, "ingress": {"enabled": True, "host": "ui.example"}}
PROVIDER = {"name": "corp", "issuer": "https://login.example"}


def with_target(**target):
    return {"config": {"targets": {"etl": target}}}


def with_provider(**provider):
    return {"config": {"auth": {"oidc": [provider]}}}


def pod_of(objects):
    return only("Deployment", objects)["spec"]["template"]


def config_of(objects):
    return only("ConfigMap", objects)["data"]["firesteel.yaml"]


def service_named(name, objects):
    [service] = [item for item in of_kind("Service", objects) if item["metadata"]["name"] == name]
    return service


def service_roles(objects):
    roles = of_kind("Role", objects)
    return {
        role["metadata"]["namespace"]: role
        for role in roles
        if not role["metadata"]["name"].endswith(".driver")
    }


def test_the_chart_is_for_this_release():
    crate = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == crate["version"]


def test_the_schema_knows_the_keys_that_the_service_knows():
    definitions = json.loads((CHART / "values.schema.json").read_text())["definitions"]

    def compare(outline, schema, path):
        schema = definitions[schema["$ref"].split("/")[-1]] if "$ref" in schema else schema
        if isinstance(outline, list):
            compare(outline[0], schema["items"], path)
        elif isinstance(outline, dict) and "*" in outline:
            compare(outline["*"], schema["additionalProperties"], path)
        elif isinstance(outline, dict):
            assert {key.rstrip("!") for key in outline} == set(schema["properties"]), path
            for key, value in outline.items():
                compare(value, schema["properties"][key.rstrip("!")], f"{path}.{key}")

    outline = yaml.safe_load((ROOT / "src/config/outline.yaml").read_text())["schema"]
    compare(outline, definitions["config"], "config")


def test_slacks_url_is_kept_out_of_the_config_map():
    channel = {"format": "slack", "url": "https://hooks.example.com/T0/B0/x"}
    with pytest.raises(ProgramError, match=r"config\.notifications\.chat\.url: Slack's URL"):
        render({"config": {"notifications": {"chat": channel}}})


def test_two_replicas_never_go_at_once():
    objects = render({})
    deployment, budget = only("Deployment", objects), only("PodDisruptionBudget", objects)
    assert deployment["spec"]["replicas"] == 2
    assert budget["spec"]["maxUnavailable"] == 1
    assert budget["spec"]["selector"] == deployment["spec"]["selector"]


def test_the_service_gets_the_rights_of_rbac_yaml_and_may_review_tokens():
    objects = render({})
    assert rights(service_roles(objects)["spark"]["rules"]) == service_rights()
    assert rights(only("ClusterRole", objects)["rules"]) == {
        ("authentication.k8s.io", "tokenreviews", "create")
    }


@pytest.mark.parametrize("accounts", [[], [{"cluster": "west", "audience": "firesteel"}]])
def test_nothing_is_cluster_wide_unless_this_clusters_accounts_call(accounts):
    config = {
        "clusters": {"east": {}, "west": REMOTE},
        "targets": {"etl": {"clusters": ["east"]}},
        "auth": {"service_accounts": accounts},
    }
    assert [item for item in render({"config": config}) if "Cluster" in item["kind"]] == []


def test_roles_go_where_the_service_finds_this_clusters_targets(tmp_path):
    def dataproc(**more):
        return {"kubernetes_software_config": {"component_version": {"SPARK": "3.5"}}, **more}

    blocks = {
        "plain": {"kubernetes_cluster_config": dataproc(kubernetes_namespace="plain-ns")},
        "state": [{"kubernetes_cluster_config": [dataproc(kubernetes_namespace="state-ns")]}],
        "api": {
            "virtualClusterConfig": {"kubernetesClusterConfig": dataproc(kubernetesNamespace="a")}
        },
        "unnamed": {"kubernetes_cluster_config": dataproc()},
    }
    targets = {
        "etl": {"clusters": "east"},
        "shared": {"namespace": "spark", "clusters": ["west", "east"]},
        "weighted": {"namespace": "123", "clusters": {"east": 3, "west": 1}},
        "elsewhere": {"namespace": "far", "clusters": ["west"]},
    }
    for name, block in blocks.items():
        targets[name] = {"clusters": ["east"], "virtual_cluster_config": block}
    config = {
        "clusters": {"east": {}, "west": REMOTE},
        "targets": targets,
        "auth": {"service_accounts": []},
    }
    objects = render({"config": config, "rbac": {"extraNamespaces": ["retired", "spark"]}})

    resolved = resolve_targets(config_of(objects), tmp_path).values()
    here = {target["namespace"] for target in resolved if "east" in target["clusters"]}
    assert here == {"spark", "123", "plain-ns", "state-ns", "a", "unnamed"}
    assert set(service_roles(objects)) == here | {"retired"}


def test_only_drivers_get_rights_and_each_account_is_made_once():
    targets = {
        "ml": {"namespace": "spark", "service_account": {"driver": "no", "executor": "worker"}},
        "adhoc": {
            "namespace": "spark",
            "service_account": {"driver": "spark", "executor": "default"},
        },
    }
    annotations = {"worker": {"example.com/role": "reader"}}
    objects = render({"config": {"targets": targets}, "jobAccounts": {"annotations": annotations}})
    objects = [item for item in objects if item["metadata"].get("namespace") == "spark"]

    accounts = [account["metadata"] for account in of_kind("ServiceAccount", objects)]
    assert sorted(account["name"] for account in accounts) == ["no", "spark", "worker"]
    keep = {"helm.sh/resource-policy": "keep"}
    assert {account["name"]: account["annotations"] for account in accounts} == {
        "no": keep,
        "spark": keep,
        "worker": {**keep, "example.com/role": "reader"},
    }
    bound = [subject["name"] for b in of_kind("RoleBinding", objects) for subject in b["subjects"]]
    assert sorted(bound) == ["firesteel", "no", "spark"]


def test_accounts_and_roles_can_be_left_to_someone_else():
    off = {"create": False}
    objects = render({"rbac": off, "jobAccounts": off, "serviceAccount": {**off, "name": "ours"}})
    kinds = {item["kind"] for item in objects}
    assert kinds == {"ConfigMap", "Deployment", "PodDisruptionBudget", "Secret", "Service"}
    assert pod_of(objects)["spec"]["serviceAccountName"] == "ours"


def test_text_in_the_configuration_reaches_the_service_unchanged(tmp_path):
    texts = ["no", "010", "3.10", "1e3", "a: b # c", "{{ .Values }}", "é\n---\nkind: Pod\n", " "]
    target = {
        "spark_conf": {f"spark.test.{index}": text for index, text in enumerate(texts)},
        "images": {"3.10": "spark:3.10", "4.0": "spark:4.0.1"},
        "history_url": "https://history.example.com/{{ application_id }}",
        "limits": {"queued": 20_000_000},
    }
    resolved = resolve_targets(config_of(render(with_target(**target))), tmp_path)["etl"]
    assert {key: resolved[key] for key in target} == target


def test_values_with_a_bom_crlf_and_a_document_marker_give_the_same(tmp_path):
    saved = tmp_path / "values.yaml"
    text = f"---\n{EXAMPLE_VALUES.read_text()}".replace("\n", "\r\n")
    saved.write_bytes(codecs.BOM_UTF8 + text.encode())
    assert render({}, base=saved) == render({})


def manuals_values(key):
    """The manual's one example that sets `key`."""
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)
    [values] = [values for values in map(yaml.safe_load, blocks) if key in values]
    return values


def test_the_manuals_values_give_a_target_on_two_clusters(tmp_path):
    objects = render(manuals_values("initContainers"))
    target = resolve_targets(config_of(objects), tmp_path)["etl"]
    assert set(target["clusters"]) == {"default", "west"}
    assert [plugin["name"] for plugin in pod_of(objects)["spec"]["initContainers"]] == ["plugin"]


def test_a_change_of_configuration_replaces_the_pods():
    assert pod_of(render({})) != pod_of(render(with_target(timeout="1h")))


@pytest.mark.parametrize(("key", "flags"), [("", set()), ("direct", {"--no-migrate", "--pooled"})])
def test_a_migration_key_tells_the_service_that_it_is_behind_a_pooler(key, flags):
    [container] = pod_of(render({"database": {"migrationKey": key}}))["spec"]["containers"]
    assert {"--no-migrate", "--pooled"}.intersection(container["args"]) == flags


def test_an_ipv6_address_is_bracketed():
    [container] = pod_of(render({"listen": {"address": "::"}}))["spec"]["containers"]
    assert {"--listen=[::]:50051", "--http-listen=[::]:9090"} <= set(container["args"])


def without_auth(folder):
    values = yaml.safe_load(EXAMPLE_VALUES.read_text())
    del values["config"]["auth"]
    (folder / "values.yaml").write_text(json.dumps(values))
    return folder / "values.yaml"


def test_anonymous_access_is_only_on_request(tmp_path):
    base = without_auth(tmp_path)
    with pytest.raises(ProgramError, match=r"config\.auth: is required"):
        render({}, base=base)
    for objects, wanted in [
        (render({"allowAnonymous": True}, base=base), True),
        (render({}), False),
    ]:
        assert ("--allow-anonymous" in pod_of(objects)["spec"]["containers"][0]["args"]) == wanted


def transport(objects):
    """The service's `tls`, the Secrets made, the Service's port, and whether it waives TLS."""
    [port] = service_named("firesteel", objects)["spec"]["ports"]
    return (
        yaml.safe_load(config_of(objects)).get("tls"),
        [secret["metadata"]["name"] for secret in of_kind("Secret", objects)],
        (port["name"], port.get("appProtocol")),
        "--allow-plaintext" in pod_of(objects)["spec"]["containers"][0]["args"],
    )


def test_tokens_get_tls_with_no_setting():
    tls = {"cert": "generated.crt", "key": "generated.key"}
    assert transport(render({})) == (tls, ["firesteel-generated-tls"], ("tls-grpc", None), False)


def test_a_certificate_of_ones_own_replaces_the_charts():
    tls = {"cert": "tls.crt", "key": "tls.key"}
    objects = render({"config": {"tls": tls}, "secretFiles": [{"name": "ours"}]})
    assert transport(objects) == (tls, [], ("tls-grpc", None), False)


def test_plaintext_is_for_a_mesh_or_for_callers_without_tokens(tmp_path):
    plain = ("grpc", "kubernetes.io/h2c")
    assert transport(render({"allowPlaintext": True})) == (None, [], plain, True)
    anonymous = render({"allowAnonymous": True}, base=without_auth(tmp_path))
    assert transport(anonymous) == (None, [], plain, False)


def test_rendered_manifests_run_the_uninstall_hook_only_on_request():
    assert of_kind("Job", render({})) == []
    hook = only("Job", render({"alwaysRenderUninstallHook": True}))
    assert hook["metadata"]["annotations"]["helm.sh/hook"] == "pre-delete"


def test_the_uninstall_hook_has_the_services_means_and_none_of_its_traffic():
    nodes = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}}
    objects = render(
        {
            "alwaysRenderUninstallHook": True,
            "database": {"migrationKey": "direct"},
            "secretFiles": [{"name": "west"}],
            "initContainers": [{"name": "plugin", "image": "login"}],
            "podLabels": {"app.kubernetes.io/name": "firesteel", "team": "data"},
            "affinity": {**nodes, "podAntiAffinity": {}},
            "serviceMonitor": {"enabled": True},
        }
    )
    hook, service = only("Job", objects)["spec"]["template"], pod_of(objects)
    assert hook["spec"]["serviceAccountName"] == "firesteel"
    assert hook["spec"]["volumes"] == service["spec"]["volumes"]
    assert hook["spec"]["affinity"] == nodes
    assert [container["name"] for container in hook["spec"]["initContainers"]] == ["plugin"]
    [container] = hook["spec"]["containers"]
    assert container["args"] == ["uninstall", "--config=/etc/firesteel/firesteel.yaml"]
    assert container["env"][0]["valueFrom"]["secretKeyRef"]["key"] == "direct"

    labels = hook["metadata"]["labels"]
    assert labels["team"] == "data"
    selectors = [item["spec"]["selector"] for item in of_kind("Service", objects)]
    selectors.append(only("PodDisruptionBudget", objects)["spec"]["selector"]["matchLabels"])
    assert [selector.items() <= labels.items() for selector in selectors] == [False] * 4


def test_jobs_may_share_the_releases_namespace_on_request():
    values = {**with_target(namespace="firesteel"), "allowJobsInReleaseNamespace": True}
    assert set(service_roles(render(values))) == {"firesteel"}


OWN_SERVICE = "http://firesteel-files.firesteel.svc:50052"


@pytest.mark.parametrize(
    ("config", "url"),
    [
        ({}, OWN_SERVICE),
        ({"public_url": "https://a.example", "files": {"ttl": "2d"}}, OWN_SERVICE),
        ({"files": {"url": "https://b.example"}}, "https://b.example"),
        ({"public_url": "https://a.example", "clusters": {"default": {}, "west": REMOTE}}, None),
    ],
)
def test_pods_fetch_files_from_a_service_that_no_load_balancer_publishes(config, url):
    targets = {"etl": {"clusters": "default"}}
    objects = render({"config": config | {"targets": targets}, "service": {"type": "LoadBalancer"}})
    assert yaml.safe_load(config_of(objects)).get("files", {}).get("url") == url
    assert "type" not in service_named("firesteel-files", objects)["spec"]
    assert "--files-listen=0.0.0.0:50052" in pod_of(objects)["spec"]["containers"][0]["args"]


def test_a_network_policy_opens_no_port_to_everyone():
    clients = [{"podSelector": {"matchLabels": {"app": "airflow"}}}]
    policy = only("NetworkPolicy", render({"networkPolicy": {"enabled": True, "clients": clients}}))
    jobs = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "spark"}}}
    assert policy["spec"]["ingress"] == [
        {"ports": [{"port": "grpc"}], "from": clients},
        {"ports": [{"port": "files"}], "from": [jobs, *clients]},
    ]
    assert policy["spec"]["policyTypes"] == ["Ingress"]
    [names] = policy["spec"]["podSelector"]["matchExpressions"]
    assert names["values"] == ["firesteel", "firesteel-uninstall"]


@pytest.mark.parametrize(
    "values",
    [
        {},
        # As `helm upgrade --reuse-values` has it for a release without these sections.
        {"ingress": None, "sparkUi": None},
        {"ingress": CONSOLE | {"enabled": False}, "sparkUi": SPARK_UI | {"enabled": False}},
    ],
)
def test_ingresses_and_spark_uis_are_only_on_request(values):
    policy = {"enabled": True, "clients": [{"podSelector": {}}]}
    text = helm("template", values | {"networkPolicy": policy})
    assert re.findall("kind: Ingress|ui-listen|spark-ui|pods/proxy|public_url|ui_url", text) == []


def test_each_ingress_leads_to_its_port_of_the_service():
    def rule(host, port):
        backend = {"service": {"name": "blue-firesteel", "port": {"number": port}}}
        paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
        return {"host": host, "http": {"paths": paths}}

    values = {
        "ingress": CONSOLE | {"className": "inner", "annotations": {"example.com/tls": "true"}},
        "sparkUi": SPARK_UI | {"port": 4040},
        "service": {"port": 443},
    }
    console, spark_ui = of_kind("Ingress", render(values, release="blue"))
    assert console["metadata"]["name"] == "blue-firesteel"
    assert console["metadata"]["annotations"] == {"example.com/tls": "true"}
    assert console["spec"] == {
        "ingressClassName": "inner",
        "tls": [{"hosts": ["console.example"], "secretName": "console-tls"}],
        "rules": [rule("console.example", 443)],
    }
    assert spark_ui["metadata"]["name"] == "blue-firesteel-spark-ui"
    assert "annotations" not in spark_ui["metadata"]
    assert spark_ui["spec"] == {"rules": [rule("ui.example", 4040)]}


@pytest.mark.parametrize(
    ("given", "urls"),
    [
        ({}, ("https://console.example", "http://ui.example")),
        ({"public_url": "https://a.example"}, ("https://a.example", "http://ui.example")),
        ({"ui_url": "https://b.example"}, ("https://console.example", "https://b.example")),
    ],
)
def test_the_ingresses_give_the_urls_that_the_configuration_lacks(given, urls):
    objects = render({"ingress": CONSOLE, "sparkUi": SPARK_UI, "config": given})
    config = yaml.safe_load(config_of(objects))
    assert (config["public_url"], config["ui_url"]) == urls
    assert config["files"]["url"] == OWN_SERVICE


def test_pods_of_another_cluster_fetch_files_through_the_ingress():
    config = {"clusters": {"default": {}, "west": REMOTE}, "targets": {"etl": {"clusters": "west"}}}
    rendered = yaml.safe_load(config_of(render({"ingress": CONSOLE, "config": config})))
    assert (rendered["public_url"], rendered.get("files")) == ("https://console.example", None)


@pytest.mark.parametrize(
    ("plaintext", "name"), [(False, "https-spark-ui"), (True, "http-spark-ui")]
)
def test_spark_uis_get_a_port_and_the_right_to_reach_drivers(plaintext, name):
    clients = [{"podSelector": {"matchLabels": {"app": "proxy"}}}]
    objects = render(
        {
            "sparkUi": {"enabled": True, "port": 4040},
            "networkPolicy": {"enabled": True, "clients": clients},
            "allowPlaintext": plaintext,
        }
    )
    [container] = pod_of(objects)["spec"]["containers"]
    assert "--ui-listen=0.0.0.0:4040" in container["args"]
    assert {"name": "spark-ui", "containerPort": 4040} in container["ports"]
    ports = service_named("firesteel", objects)["spec"]["ports"]
    assert ports[1:] == [{"name": name, "port": 4040, "targetPort": "spark-ui"}]
    admitted = only("NetworkPolicy", objects)["spec"]["ingress"]
    assert {"ports": [{"port": "spark-ui"}], "from": clients} in admitted
    proxy = {("", "pods/proxy", "get"), ("", "pods/proxy", "create")}
    assert rights(service_roles(objects)["spark"]["rules"]) == service_rights() | proxy
    assert of_kind("Ingress", objects) == []
    assert "ui_url" not in config_of(objects)


def test_an_openid_provider_passes_whole_and_its_secret_lies_beside_the_configuration():
    provider = PROVIDER | {
        "audience": "api",
        "client_id": "0123",
        "client_secret_file": "client-secret",
        "scopes": ["email", "groups"],
        "groups_claim": "roles",
    }
    grants = [{"who": ["oidc:corp:ada", "group:corp:data"], "role": "viewer"}]
    auth = {"oidc": [provider], "grants": grants}
    objects = render({"config": {"auth": auth}, "secretFiles": [{"name": "corp"}]})
    rendered = yaml.safe_load(config_of(objects))["auth"]
    assert (rendered["oidc"], rendered["grants"]) == ([provider], grants)
    sources = pod_of(objects)["spec"]["volumes"][0]["projected"]["sources"]
    assert {"secret": {"name": "corp"}} in sources


def test_the_service_takes_the_manuals_values_for_the_console(tmp_path):
    objects = render(manuals_values("ingress"))
    (tmp_path / "client-secret").write_text("a-client-secret")
    assert len(of_kind("Ingress", objects)) == 2
    assert set(resolve_targets(config_of(objects), tmp_path)) == {"etl"}


def test_alerts_select_what_the_service_monitor_scrapes():
    alerts = {
        "enabled": True,
        "disabled": ["FiresteelQueueSlow"],
        "runbookUrl": "https://a.example/o",
    }
    values = {"serviceMonitor": {"enabled": True}, "alerts": alerts}
    objects = render(values, release="blue", namespace="ops")

    monitor = only("ServiceMonitor", objects)["spec"]
    [endpoint] = monitor["endpoints"]
    [scraped] = [
        service
        for service in of_kind("Service", objects)
        if monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    ]
    assert [port["name"] for port in scraped["spec"]["ports"]] == [endpoint["port"]]
    assert endpoint["relabelings"][0]["replacement"] == "blue-firesteel"

    groups = only("PrometheusRule", objects)["spec"]["groups"]
    rules = {rule["alert"]: rule for group in groups for rule in group["rules"]}
    assert "FiresteelQueueSlow" not in rules
    link = rules["FiresteelDown"]["annotations"]["runbook_url"]
    assert link == "https://a.example/o#firesteeldown"
    for rule in rules.values():
        for matchers in re.findall(r"\b(?:up|firesteel_\w+)(\{[^}]*\})?", rule["expr"]):
            assert matchers.startswith('{job="blue-firesteel", namespace="ops"'), rule["alert"]


def test_the_dashboard_is_shipped_as_it_is():
    maps = of_kind("ConfigMap", render({"dashboard": {"enabled": True}}))
    [shipped] = [item for item in maps if "grafana_dashboard" in item["metadata"]["labels"]]
    assert shipped["data"]["firesteel.json"] == (DEPLOY / "monitoring/dashboard.json").read_text()


REFUSALS = {
    "image.repository: is required": {"image": {"repository": ""}},
    "database.secretName: is required": {"database": {"secretName": ""}},
    "'url' not allowed": {"database": {"url": "postgres://"}},
    "'replicaCount' not allowed": {"replicaCount": 3},
    "'namspace' not allowed": with_target(namspace="spark"),
    "/config/targets/etl/namespace": with_target(namespace="Spark Jobs"),
    "/config/targets/etl/spark_version": with_target(spark_version=3.10),
    "/config/targets/etl/resource_ttl": with_target(resource_ttl=3600),
    "config.targets.ml: needs either namespace or": {"config": {"targets": {"ml": {}}}},
    'there is no cluster "eats"; use one of default': with_target(clusters=["eats"]),
    "etl.clusters: is required": {"config": {"clusters": {"default": {}, "west": REMOTE}}},
    'config.tls.cert: nothing provides "a"': {"config": {"tls": {"cert": "a", "key": "b"}}},
    "/certificateNames/0": {"certificateNames": ["https://spark.example.com:443"]},
    "certificateNames: the chart makes no": {"certificateNames": ["a"], "allowPlaintext": True},
    "could mount its Secrets": with_target(namespace="firesteel"),
    "annotations.sprak: this release does not": {"jobAccounts": {"annotations": {"sprak": {}}}},
    "serviceAccount.name: is required": {"serviceAccount": {"create": False}},
    "listen.filesPort: is one of the other two": {"listen": {"filesPort": 9090}},
    "listen.httpPort: is listen.grpcPort too": {"listen": {"httpPort": 50051}},
    "networkPolicy.clients: is empty": {"networkPolicy": {"enabled": True}},
    "networkPolicy.scrapers: is empty": {
        "networkPolicy": {"enabled": True, "clients": [{"podSelector": {}}]},
        "serviceMonitor": {"enabled": True},
    },
    "\ningress.host: is required": {"ingress": {"enabled": True}},
    "/ingress/host": {"ingress": CONSOLE | {"host": "https://console.example"}},
    "sparkUi.ingress.host: is required": {"sparkUi": SPARK_UI | {"ingress": {"enabled": True}}},
    '"console.example" is the console\'s host too': {
        "ingress": CONSOLE,
        "sparkUi": SPARK_UI | {"ingress": CONSOLE},
    },
    '"ui.example" is the console\'s host too': {
        "config": {"public_url": "https://UI.example:8443/"},
        "sparkUi": SPARK_UI,
    },
    "config.ui_url: is the console's URL too": {
        "ingress": CONSOLE,
        "config": {"ui_url": "https://console.example/"},
    },
    "sparkUi.port: is service.port or": {"sparkUi": {"enabled": True, "port": 50052}},
    "missing property 'issuer'": with_provider(name="corp", audience="api"),
    "oidc[0]: needs audience, client_id or both": with_provider(**PROVIDER),
    "'client_secret' not allowed": with_provider(**PROVIDER, client_id="a", client_secret="b"),
    'oidc[0].client_secret_file: nothing provides "b"': with_provider(
        **PROVIDER, client_id="a", client_secret_file="b"
    ),
    'there is no alert "Down"': {"alerts": {"disabled": ["Down"]}},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_values_are_refused_by_name(message):
    with pytest.raises(ProgramError, match=re.escape(message)):
        helm("template", REFUSALS[message])


def test_secrets_pasted_into_the_configuration_are_refused_and_not_repeated():
    config = {
        "auth": {"tokens": {"billing": ["fst_hunter2"]}},
        "tls": {"cert": "/tls.crt", "key": "-----BEGIN-----\nhunter2"},
    }
    with pytest.raises(ProgramError) as refusal:
        helm("template", {"config": config})
    assert "config.auth.tokens.billing: must be sha256:" in str(refusal.value)
    assert "config.tls.key: must be a file's name" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("restarts", [True, False])
def test_a_changed_limit_replaces_the_pods_only_if_asked(restarts):
    def pod(jobs):
        values = with_target(namespace="spark", limits={"jobs": jobs})
        return pod_of(render({**values, "restartOnConfigChange": restarts}))

    assert (pod(1) != pod(2)) == restarts
