"""The hook and the operator's arguments, for which no task has to run."""

import json
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from textwrap import indent
from types import SimpleNamespace
from typing import Any
from unittest.mock import Mock, patch

import pytest
import yaml
from harness import MAIN_FILE, TEMPLATE, eventually
from kubernetes.client import V1ConfigMapVolumeSource, V1Volume

from firesteel import state_name
from firesteel.v1.template_service_pb2 import Parameter, PutTemplateRequest, Template

MANIFEST = TEMPLATE.replace("{{ arguments }}", "[é]")
NOW = datetime.now(timezone.utc).replace(microsecond=0)
# Two schedulers start their runs of one schedule within the same second.
ELSEWHERE = NOW + timedelta(milliseconds=1)


@pytest.fixture
def hook(provider, monkeypatch):
    def hook(connection):
        text = connection if isinstance(connection, str) else json.dumps(connection)
        monkeypatch.setenv("AIRFLOW_CONN_MINE", text)
        return provider.FiresteelHook("mine")

    return hook


class DeferredError(Exception):
    pass


@pytest.fixture
def logged(provider, monkeypatch):
    """Gives what the operators have logged so far."""
    log = Mock()
    monkeypatch.setattr(provider.FiresteelOperator, "log", log)
    return lambda: "\n".join(call.args[0] % call.args[1:] for call in log.info.call_args_list)


@pytest.fixture
def warned(provider: Any, logged: object) -> Callable[[], list[str]]:
    """Gives the warnings that the operators have logged so far."""
    calls = provider.FiresteelOperator.log.warning.call_args_list
    # Airflow adds one of its own, since no task runner calls the operator here.
    return lambda: [call.args[1] for call in calls if call.args[0] == "%s"]


@pytest.fixture
def tasks():
    """The operators that `submit` has made."""
    return []


@pytest.fixture
def submit(provider, admin, tasks):
    """Runs a try up to its deferral, and gives its job, which by default stays queued."""
    own_run_id = str(uuid.uuid4())

    def submit(
        *, run_id=own_run_id, start=NOW, try_number=1, max_tries=9, target="held", **arguments
    ):
        task = provider.FiresteelOperator(task_id="t", target=target, deferrable=True, **arguments)
        tasks.append(task)
        xcoms = {}
        ti = SimpleNamespace(
            **{"dag_id": "in_process", "task_id": "t", "run_id": run_id, "map_index": -1},
            **{"task": task, "try_number": try_number, "max_tries": max_tries},
            xcom_push=lambda key, value: xcoms.update({key: value}),
        )
        run = SimpleNamespace(
            start_date=start, logical_date=None, run_after=NOW, data_interval_end=None
        )
        task.template_spec = task.render_template(task.template_spec, {"ds": "2024-02-29"})
        with patch.object(task, "defer", side_effect=DeferredError), pytest.raises(DeferredError):
            task.execute({"ti": ti, "dag_run": run})
        return admin.get(xcoms["job_id"])

    return submit


def spec_of(job):
    return json.loads(job.manifest)["spec"]


def test_airflow_knows_the_connection_type(provider):
    from airflow.providers_manager import ProvidersManager

    assert ProvidersManager().hooks["firesteel"].hook_name == "Firesteel"


def test_a_connection_may_be_a_uri_with_a_token_file(hook, service, tmp_path):
    token = tmp_path / "token"
    token.write_text(f"{service.token}\n")
    uri = f"firesteel://127.0.0.1:{service.port}?ca_cert={service.ca_cert}&token_file={token}"

    assert hook(uri).test_connection() == (True, "Connected. Targets: etl, full, held")
    token.write_text("revoked")
    assert "the token is unknown" in hook(uri).test_connection()[1]


def test_a_host_may_be_a_url_and_a_certificate_its_text(hook, service):
    extra = {"ca_cert": service.ca_cert.read_text()}
    connection = {"host": service.url, "password": service.token, "extra": extra}

    assert hook(connection).test_connection()[0]


@pytest.mark.parametrize(
    ("connection", "url"),
    [
        ({"host": "spark.example"}, "https://spark.example:50051"),
        ({"host": "localhost"}, "https://localhost:50051"),
        ({"host": "spark.example", "extra": {"tls": False}}, "http://spark.example:50051"),
        ({"host": "http://spark.example"}, "http://spark.example:50051"),
    ],
)
def test_a_connection_uses_tls_unless_it_says_otherwise(hook, connection, url):
    with patch("firesteel.airflow.hook.Client") as client:
        hook({**connection, "password": "a-long-token"}).get_conn()

    assert client.call_args.kwargs["url"] == url


def test_extras_that_are_not_json_are_refused(hook):
    mine = hook({})
    stored = SimpleNamespace(conn_type="firesteel", extra="{deployment: staging}", extra_dejson={})
    stored.password = None

    with patch.object(mine, "get_connection", return_value=stored):
        assert mine.test_connection() == (
            False,
            "connection mine has extras that are not valid JSON; mend them",
        )


@pytest.mark.parametrize(
    ("connection", "complaint"),
    [
        ({"conn_type": "kubernetes"}, "has the type kubernetes"),
        ({"host": ""}, "has no host"),
        ({"extra": {"ca_crt": "x"}}, "has the unknown extra 'ca_crt'"),
        ({"extra": {"tls": "maybe"}}, "has tls=maybe"),
        ({"extra": {"patience": "long"}}, "has a patience that is no number"),
        ({"host": "http://127.0.0.1", "extra": {"tls": True}}, "has a host whose scheme"),
        # Airflow goes on masking both values, so neither may be a part of other tests' words.
        ({"password": "a-long-token", "extra": {"token_file": "/run/t"}}, "has both a password"),
    ],
)
def test_a_bad_connection_is_refused_by_name(hook, service, connection, complaint):
    with pytest.raises(ValueError, match=f"connection mine {complaint}"):
        hook({"host": "127.0.0.1", "port": service.port, **connection}).get_conn()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "pass one of application_file, template_spec and template"),
        ({"template": "t", "image": "i"}, "image does not go with a stored template"),
        ({"template_spec": {}, "parameters": {}}, "parameters are for a stored template"),
        ({"template": "t", "cluster_context": "west", "target": None}, "pass target instead"),
        ({"template": "t", "config_file": "/west", "target": None}, "config_file cannot choose"),
        (
            {"application_file": f"{MANIFEST}kubernetes: {{cluster_context: west}}", "target": ""},
            "kubernetes.cluster_context cannot choose",
        ),
        (
            {"template_spec": {"kubernetes": {"kube_config_file": "/west"}}, "target": None},
            "kubernetes.kube_config_file cannot choose",
        ),
        ({"application_file": "a.yaml", "template_spec": {}}, "does not go with template_spec"),
        ({"template_spec": {}, "template_version": 2}, "template_version is for a stored"),
        ({"template": "t", "random_name_suffix": False}, "random_name_suffix cannot be false"),
        ({"template": "t", "on_finish_action": "delete_succeeded_pod"}, "on_finish_action can"),
        ({"template": "t", "base_container_name": "proxy"}, "base_container_name can only be"),
        ({"template": "t", "container_logs": ["proxy"]}, "container_logs can only be"),
        ({"template": "t", "labels": {"airflow.dag_id": "x"}}, "labels has airflow.dag_id"),
        ({"application_file": "missing.txt"}, "neither a manifest nor a file"),
        ({"application_file": "a: 1\nb: [\n"}, r"(?s)not valid YAML.*line 3"),
        ({"application_file": f"{MANIFEST}---\n{MANIFEST}"}, "Spark documents in lines 1 and 9"),
        ({"application_file": f"{MANIFEST}---\nspark: {{}}\n"}, "exactly one manifest"),
        ({"application_file": "kind: Pod\n---\nkind: Role\n"}, "has no Spark document"),
        ({"template_spec": {"spec": "x"}, "image": "i"}, "spec must be a map"),
    ],
)
def test_bad_arguments_are_refused_by_name(submit, arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        submit(**arguments)


def test_the_arguments_of_old_and_new_providers_leave_the_job_as_it_is(submit):
    until_7_13 = {
        "api_group": "sparkoperator.k8s.io",
        "api_version": "v1beta2",
        "watch": True,
        "in_cluster": False,
        "config_file": "/no/such/kubeconfig",
        "cluster_context": "west",
    }
    from_7_14 = {
        "poll_interval": 5,
        "startup_check_interval_seconds": 5,
        "base_container_status_polling_interval": 5,
        "logging_interval": 60,
        "log_pod_spec_on_failure": False,
        "log_events_on_startup": False,
        "base_container_name": "spark-kubernetes-driver",
        "container_logs": True,
        "on_finish_action": "delete_pod",
        "is_delete_operator_pod": True,
        "success_run_history_limit": 3,
    }

    for arguments in (until_7_13, from_7_14):
        job = submit(application_file=MANIFEST, **arguments)

        assert (job.target, job.resource.api_version) == ("held", "sparkoperator.k8s.io/v1beta2")
        assert job.spec.HasField("resource_ttl")
        assert job.spec.resource_ttl.seconds == 0


@pytest.mark.parametrize("argument", [{"skip_on_exit_code": 3}, {"env_vars": {"STAGE": "test"}}])
def test_an_argument_that_would_be_missed_is_refused(provider, argument):
    [name] = argument

    with pytest.raises(Exception, match=f"(?s)Invalid arguments were passed.*{name}"):
        provider.FiresteelOperator(task_id="t", application_file=MANIFEST, **argument)


def test_durable_overrides_reattach_on_restart(submit):
    first = submit(application_file=MANIFEST)

    second = submit(application_file=MANIFEST, try_number=2, durable=False)
    third = submit(application_file=MANIFEST, try_number=3, durable=True, reattach_on_restart=False)

    assert first.id != second.id
    assert third.id == second.id


def test_a_file_gives_the_same_job_however_it_was_saved(submit, tmp_path):
    def essentials(text):
        spec = spec_of(submit(application_file=text))
        return spec["arguments"], spec["sparkVersion"], spec["mainApplicationFile"]

    path = tmp_path / "job.yaml"
    path.write_bytes(f"\ufeff---\n{MANIFEST}---\n".replace("\n", "\r\n").encode())
    as_json = json.dumps(json.loads(submit(application_file=MANIFEST).manifest), indent="\t")
    merged = MANIFEST.replace("spec:\n", "spec:\n  <<: {arguments: [overridden]}\n")

    for saved in (f"{path} ", path.read_bytes().decode(), as_json, merged):
        assert essentials(saved) == (["é"], "4.0", MAIN_FILE)


@pytest.mark.parametrize("key", ["spark.sql.shuffle.partitions", "1"])
def test_the_last_of_a_repeated_key_wins(submit: Any, warned: Any, key: str) -> None:
    text = f'{MANIFEST}  driver:\n    labels:\n      {key}: "100"\n      {key}: "200"\n'

    job = submit(application_file=text)

    assert spec_of(job)["driver"]["labels"][key] == "200"
    assert warned() == [
        f"application_file, once rendered, repeats the key {key} in lines 10 and 11; "
        "the last is used"
    ]


@pytest.mark.parametrize(
    "manifest", [MANIFEST, f"spark:\n{indent(MANIFEST, '  ')}"], ids=["bare", "wrapped"]
)
def test_only_the_spark_document_is_used(submit: Any, warned: Any, manifest: str) -> None:
    config_map = "kind: ConfigMap\ndata: {a: unsent, a: !Ref unsent}\n"

    job = submit(application_file=f"{config_map}---\n{manifest}---\n")

    assert spec_of(job)["arguments"] == ["é"]
    assert "unsent" not in job.spec.text
    [warning] = warned()
    assert "other documents, in line 1. Only the Spark document is used" in warning


def test_a_wrappers_settings_that_have_no_effect_are_warned_of(submit: Any, warned: Any) -> None:
    manifest = indent(f"{MANIFEST}  successfulRunHistoryLimit: 1\n", "  ")
    settings = "{in_cluster: true, conn_id: west, kube_config_file: null, cluster_context: null}"

    job = submit(application_file=f"spark:\n{manifest}kubernetes: {settings}\n")

    assert "successfulRunHistoryLimit" not in spec_of(job)
    for setting in ("conn_id", "successfulRunHistoryLimit"):
        assert setting in "\n".join(warned())


def test_parameters_keep_their_order_and_their_types(submit: Any, admin: Any) -> None:
    text = TEMPLATE.replace("{{ arguments }}", '["{{ steps }}"]')
    template = Template(name="ordered", text=text)
    admin.call(admin.templates.PutTemplate, PutTemplateRequest(template=template))
    steps = {"read": 1.0, "clean": 1, "write": 2**63 - 1}

    job = submit(template="ordered", parameters={"steps": steps})

    assert spec_of(job)["arguments"] == [str(steps)]


def test_the_arguments_fit_the_apache_operators_manifest(submit):
    manifest = {
        "apiVersion": "spark.apache.org/v1",
        "kind": "SparkApplication",
        "spec": {"runtimeVersions": {"sparkVersion": "4.0"}},
    }

    job = submit(template_spec=manifest, image="spark:4.0.2", code_path=MAIN_FILE)

    assert spec_of(job)["pyFiles"] == MAIN_FILE
    assert spec_of(job)["sparkConf"]["spark.kubernetes.container.image"] == "spark:4.0.2"
    assert not job.warnings


def test_a_template_spec_may_hold_models_of_the_kubernetes_client(submit):
    manifest = json.loads(submit(application_file=MANIFEST).manifest)
    volume = V1Volume(name="conf", config_map=V1ConfigMapVolumeSource(name="conf-{{ ds }}"))

    job = submit(template_spec={"spark": manifest, "kubernetes": {"volumes": [volume]}})

    assert spec_of(job)["volumes"] == [{"name": "conf", "configMap": {"name": "conf-2024-02-29"}}]


def test_a_success_is_not_adopted_once_the_task_was_cleared(submit, admin):
    first = submit(application_file=MANIFEST, target="etl")
    assert state_name(admin.wait(first.id).state) == "SUCCEEDED"

    # Clearing grants the task's retries anew.
    assert submit(application_file=MANIFEST, try_number=2, max_tries=10).id != first.id


def test_long_run_ids_stay_apart(submit):
    east, west = ("é" * 300 + end for end in ("east", "west"))
    first = submit(application_file=MANIFEST, run_id=east)

    assert submit(application_file=MANIFEST, run_id=west, try_number=2).id != first.id
    assert submit(application_file=MANIFEST, run_id=east, try_number=2).id == first.id


def test_another_deployments_job_is_not_adopted(submit, airflow, monkeypatch):
    connection = json.loads(airflow.env["AIRFLOW_CONN_FIRESTEEL_DEFAULT"])
    connection["extra"]["deployment"] = "staging"
    monkeypatch.setenv("AIRFLOW_CONN_STAGING", json.dumps(connection))
    first = submit(application_file=MANIFEST)

    second = submit(application_file=MANIFEST, try_number=2, firesteel_conn_id="staging")

    assert second.id != first.id


def test_an_unknown_field_is_dropped_only_on_request(submit):
    misspelt = f"{MANIFEST}  executor: {{instance: 9}}\n"

    with pytest.raises(Exception, match=r"INVALID_ARGUMENT: .*spec\.executor\.instance"):
        submit(application_file=misspelt)
    job = submit(application_file=misspelt, drop_unknown_fields=True)
    assert "instance" not in spec_of(job)["executor"]


@pytest.mark.parametrize(
    ("arguments", "is_deleted"),
    [
        ({}, True),
        ({"on_finish_action": "keep_pod"}, False),
        ({"is_delete_operator_pod": False}, False),
        ({"on_finish_action": "delete_succeeded_pod", "delete_on_termination": True}, True),
    ],
)
def test_a_wish_to_keep_the_pod_keeps_the_resource(submit, arguments, is_deleted):
    job = submit(application_file=MANIFEST, **arguments)

    assert job.spec.HasField("resource_ttl") == is_deleted


def test_a_serial_key_that_rendered_to_zero_is_kept(submit):
    assert submit(application_file=MANIFEST, serial_key=0).spec.serial_key == "0"


def test_a_live_job_is_replaced_once_the_task_was_cleared(submit, admin):
    first = submit(application_file=MANIFEST)

    second = submit(application_file=MANIFEST.replace("é", "mended"), try_number=2, max_tries=10)

    assert spec_of(second)["arguments"] == ["mended"]
    assert state_name(admin.get(first.id).state) == "CANCELLED"


def test_a_retry_adopts_its_own_job_and_not_another_airflows(submit):
    own = submit(application_file=MANIFEST)
    submit(application_file=MANIFEST, start=ELSEWHERE)

    assert submit(application_file=MANIFEST, try_number=2).id == own.id


def test_another_airflows_success_does_not_count(submit, admin):
    other = submit(application_file=MANIFEST, start=ELSEWHERE, target="etl")
    assert state_name(admin.wait(other.id).state) == "SUCCEEDED"

    assert submit(application_file=MANIFEST, try_number=2).id != other.id


def test_a_job_that_may_be_another_airflows_is_waited_for(submit, admin, logged):
    other = submit(application_file=MANIFEST, start=ELSEWHERE)

    def cancel_once_it_is_waited_for():
        try:
            eventually(lambda: f"Waiting for job {other.resource.name} to" in logged())
            of_run = {"airflow.run_id": other.labels["airflow.run_id"]}
            return len(list(admin.list_jobs(labels=of_run)))
        finally:
            admin.cancel(other.id, "by its owner")

    # Airflow 2 runs a task only in the thread that has imported it.
    with ThreadPoolExecutor() as pool:
        jobs_meanwhile = pool.submit(cancel_once_it_is_waited_for)
        retry = submit(application_file=MANIFEST, try_number=2)

    assert jobs_meanwhile.result() == 1
    assert retry.id != other.id
    assert admin.get(other.id).message == "by its owner"


def test_a_killed_task_leaves_another_airflows_job(submit, admin, tasks):
    own = submit(application_file=MANIFEST)
    other = submit(application_file=MANIFEST, start=ELSEWHERE)

    tasks[0].on_kill()

    assert [state_name(admin.get(job.id).state) for job in (own, other)] == ["CANCELLED", "QUEUED"]


def test_a_named_deployment_replaces_the_job_of_a_run_that_was_cleared(
    submit, admin, airflow, monkeypatch
):
    connection = json.loads(airflow.env["AIRFLOW_CONN_FIRESTEEL_DEFAULT"])
    connection["extra"]["deployment"] = "production"
    monkeypatch.setenv("AIRFLOW_CONN_NAMED", json.dumps(connection))
    arguments = {"application_file": MANIFEST, "firesteel_conn_id": "named"}
    first = submit(**arguments)

    assert submit(**arguments, start=NOW + timedelta(hours=1), try_number=2).id != first.id
    assert state_name(admin.get(first.id).state) == "CANCELLED"


def test_the_logged_manifest_hides_secrets_that_airflow_does_not_know(submit, logged):
    manifest = yaml.safe_load(MANIFEST)
    manifest["spec"] |= {
        "arguments": ["--password", "a1", "--api-key=b2", "postgres://me:c3@db/x", "--day", "29"],
        "sparkConf": {"spark.hadoop.fs.azure.account.key.lake": "d4", "spark.app.day": "29"},
        "driver": {"env": [{"name": "DB_PASSWORD", "value": "e5"}]},
    }

    submit(template_spec=manifest)

    spec = yaml.safe_load(logged().partition("Its manifest:")[2])["spec"]
    assert " ".join(spec["arguments"]) == (
        "--password *** --api-key=*** postgres://me:***@db/x --day 29"
    )
    assert spec["sparkConf"]["spark.hadoop.fs.azure.account.key.lake"] == "***"
    assert spec["sparkConf"]["spark.app.day"] == "29"
    assert spec["driver"]["env"][0] == {"name": "DB_PASSWORD", "value": "***"}


def test_a_secret_parameter_is_masked_in_the_log(submit, admin, logged):
    text = TEMPLATE.replace("{{ arguments }}", '["{{ table }}", "{{ login }}"]')
    declared = [Parameter(name="table"), Parameter(name="login", secret=True)]
    template = Template(name="guarded", text=text, parameters=declared)
    admin.call(admin.templates.PutTemplate, PutTemplateRequest(template=template))

    job = submit(template="guarded", parameters={"table": "orders", "login": "open-sesame"})

    assert spec_of(job)["arguments"] == ["orders", "open-sesame"]
    shown = yaml.safe_load(logged().partition("Its manifest:")[2])
    assert shown["spec"]["arguments"] == ["orders", "***"]


def test_the_manifest_may_be_kept_out_of_the_log(submit, logged):
    job = submit(application_file=MANIFEST, log_pod_spec_on_failure=False)

    submitted, page = logged().splitlines()
    assert submitted == f"Submitted job {job.resource.name} ({job.id}) to target held"
    assert page.startswith("Its page: ")
    assert page.endswith(f"/jobs/{job.id}")


@pytest.mark.parametrize("secret", ["hunter2: x", "*hunter2", "!hunter2", '"hunter2'])
def test_a_secret_that_breaks_the_yaml_is_not_quoted(submit, secret):
    with pytest.raises(ValueError, match=r"not valid YAML: .*, in line [23], column") as raised:
        submit(application_file=f"name: a\nvalue: {secret}\n")

    assert "hunter2" not in str(raised.value)
