"""The link to a job's page. test_dags.py has it for tasks that have ended."""

import json
from datetime import datetime, timezone
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pytest
from airflow_home import IS_AIRFLOW_2
from harness import TEMPLATE

from firesteel.testing import Fails, FakeService, NeverEnds

NOW = datetime.now(timezone.utc)


class WaitingError(Exception):
    """Stops a task where it would begin to wait."""


@pytest.fixture
def connect(provider, monkeypatch):
    def connect(**connection):
        monkeypatch.setenv("AIRFLOW_CONN_MINE", json.dumps(connection))
        return provider.FiresteelHook("mine")

    return connect


@pytest.mark.parametrize(
    ("connection", "url"),
    [
        ({"host": "spark.example"}, "https://spark.example:50051"),
        ({"host": "spark.example", "port": 80, "extra": {"tls": False}}, "http://spark.example:80"),
        ({"host": "::1"}, "https://[::1]:50051"),
        ({"host": "inner", "extra": {"console_url": ""}}, "https://inner:50051"),
        ({"host": "inner", "extra": {"console_url": "https://a.example/"}}, "https://a.example"),
        ({"host": "inner", "extra": {"console_url": "http://a:81/fs"}}, "http://a:81/fs"),
    ],
)
def test_the_console_is_at_the_connections_address_unless_an_extra_says(connect, connection, url):
    assert connect(**connection).console_url == url


@pytest.mark.parametrize(
    "url", ["a.example", "ftp://a.example", "https://", "https://me:pw@a.example", "http://a?b", 1]
)
def test_a_bad_console_url_is_refused_before_any_call(connect, url):
    with pytest.raises(ValueError, match="connection mine has a malformed console_url"):
        connect(host="127.0.0.1", extra={"console_url": url}).get_conn()


@pytest.mark.parametrize(
    ("outcome", "deferrable"),
    [(NeverEnds(), False), (NeverEnds(), True), (Fails(), False)],
    ids=["running", "deferred", "failed"],
)
def test_a_task_has_its_link_from_the_submission_on(provider, connect, outcome, deferrable):
    from firesteel.airflow._compat import AirflowException

    task = provider.FiresteelOperator(
        task_id="t",
        application_file=TEMPLATE.replace("{{ arguments }}", "[]"),
        firesteel_conn_id="mine",
        deferrable=deferrable,
        # The fake renders no manifest.
        log_pod_spec_on_failure=False,
    )
    xcoms = {}
    ti = SimpleNamespace(
        **{"dag_id": "link", "task_id": "t", "run_id": "r", "map_index": -1},
        **{"task": task, "try_number": 1, "max_tries": 0},
        xcom_push=lambda key, value: xcoms.update({key: value}),
    )
    run = SimpleNamespace(start_date=NOW, logical_date=NOW, data_interval_end=None)
    task.defer = Mock(side_effect=WaitingError)
    fails = isinstance(outcome, Fails)
    task._log_progress = Mock(side_effect=None if fails else WaitingError)

    with FakeService(outcome) as fake, patch.object(provider.FiresteelOperator, "log") as log:
        connect(host=fake.url)
        with pytest.raises(AirflowException if fails else WaitingError):
            task.execute({"ti": ti, "dag_run": run})
        url = f"{fake.url}/jobs/{xcoms['job_id']}"

    log.info.assert_any_call("Its page: %s", url)
    [link] = task.operator_extra_links
    assert xcoms[link.xcom_key] == url
    with patch("firesteel.airflow.link.XCom.get_value", lambda ti_key, key: xcoms.get(key)):
        assert link.get_link(task, ti_key=ti) == url
        xcoms.clear()
        assert link.get_link(task, ti_key=ti) == ""


@pytest.mark.parametrize("task_id", ["plain", "mapped"])
def test_the_link_reaches_airflows_ui(provider, task_id):
    """The UI knows only the serialized DAG, from which Airflow 2 drops an unlisted link."""
    from airflow.serialization import serialized_objects

    if IS_AIRFLOW_2:
        from airflow import DAG

        serializer = serialized_objects.SerializedDAG
    else:
        from airflow.sdk import DAG

        serializer = serialized_objects.DagSerialization
    with DAG("link", schedule=None) as dag:
        provider.FiresteelOperator(task_id="plain", template="report")
        provider.FiresteelOperator.partial(task_id="mapped").expand(template=["a", "b"])

    task = serializer.from_dict(serializer.to_dict(dag)).get_task(task_id)

    assert [(link.name, link.xcom_key) for link in task.operator_extra_links] == [
        ("Firesteel", "job_url")
    ]
