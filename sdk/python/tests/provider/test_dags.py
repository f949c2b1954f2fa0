"""Runs DAGs with `airflow dags test`."""

import json

import pytest
from harness import MAIN_FILE, TEMPLATE, eventually

from firesteel import state_name
from firesteel.v1.template_service_pb2 import PutTemplateRequest, Template


def spec_of(job):
    return json.loads(job.manifest)["spec"]


@pytest.fixture(scope="module")
def tour(airflow, admin):
    """The output of the DAG that holds a task for each test below."""
    text = TEMPLATE.replace("{{ arguments }}", '["{{ table }}", "{{ ds }}"]')
    admin.call(
        admin.templates.PutTemplate, PutTemplateRequest(template=Template(name="report", text=text))
    )
    return airflow.run("dags", "test", "tour", "2024-02-29", check=False)


@pytest.fixture
def outcome(airflow, admin, tour):
    """A task's states, and its jobs' once they have ended."""

    def outcome(task_id):
        jobs = [admin.wait(job.id, timeout=120) for job in airflow.jobs("tour", task_id)]
        return airflow.states("tour", task_id), [state_name(job.state) for job in jobs]

    return outcome


def test_each_run_of_a_catch_up_dag_gets_its_own_date_and_job(airflow):
    days = ["2024-02-28", "2024-02-29"]

    for day in days:
        assert f'[driver] arguments: ["{day}"]' in airflow.run("dags", "test", "catch_up", day)

    jobs = airflow.jobs("catch_up", "load")
    assert [spec_of(job)["arguments"] for job in jobs] == [[day] for day in days]
    assert all(job.spec.verbatim and job.resource.name.startswith("load-") for job in jobs)
    assert airflow.states("catch_up", "load") == ["success"] * 2


def test_a_killed_task_cancels_its_job(airflow):
    def states():
        return [state_name(job.state) for job in airflow.jobs("killed", "endless")]

    with airflow.component("dags", "test", "killed", "2024-02-29") as task:
        eventually(states, lambda seen: seen == ["RUNNING"])
        task.terminate()
        eventually(states, lambda seen: seen == ["CANCELLED"])

    assert airflow.jobs("killed", "endless")[0].message == "its Airflow task was killed"


@pytest.mark.slow
@pytest.mark.parametrize("dag_id", ["late_in_worker", "late_deferred"])
def test_a_task_that_times_out_cancels_its_job(airflow, admin, dag_id):
    airflow.run("dags", "test", dag_id, "2024-02-29", check=False)

    [job] = airflow.jobs(dag_id, "late")
    assert state_name(admin.wait(job.id, timeout=120).state) == "CANCELLED"
    assert airflow.states(dag_id, "late") == ["failed"]


def test_a_file_is_rendered_once_and_takes_the_arguments(airflow, outcome):
    assert outcome("from_file") == (["success"], ["SUCCEEDED"])
    [job] = airflow.jobs("tour", "from_file")
    spec = spec_of(job)

    assert spec["arguments"] == ["20240229", "010", "no", "{{ not rendered again }}", "out.json"]
    assert (spec["sparkVersion"], spec["sparkConf"]["spark.report.day"]) == ("3.10", "2024-02-29")
    assert (spec["image"], spec["mainApplicationFile"]) == ("spark:4.0.2", MAIN_FILE)
    names = [variable["name"] for variable in spec["driver"]["env"]]
    assert names == ["WAREHOUSE", "SPARK_APPLICATION_NAME", "STAGE"]
    assert job.resource.name.startswith("report-20240229-")
    assert (job.resource.namespace, job.spec.start_timeout.seconds) == ("default", 300)


def test_the_task_shows_the_manifest_and_warnings_but_no_secret(airflow, tour):
    [job] = airflow.jobs("tour", "from_file")

    assert f"name: {job.resource.name}" in tour
    assert "spec.numExecutors: was dropped as unknown" in tour
    assert "hush" in job.manifest
    assert "hush" not in tour


def test_the_job_id_is_an_xcom(airflow, tour):
    [job] = airflow.jobs("tour", "stored")

    assert airflow.xcoms("stored", "job_id") == [job.id]


@pytest.mark.parametrize("task_id", ["from_file", "stored"], ids=["in_worker", "deferred"])
def test_the_link_is_logged_and_outlasts_the_task(airflow, service, tour, task_id):
    [job] = airflow.jobs("tour", task_id)
    url = f"https://127.0.0.1:{service.port}/jobs/{job.id}"

    assert airflow.xcoms(task_id, "job_url") == [url]
    assert f"Its page: {url}" in tour


@pytest.mark.parametrize("task_id", ["from_file", "stored"], ids=["in_worker", "deferred"])
def test_the_resource_and_the_driver_are_xcoms(airflow, tour, task_id):
    [job] = airflow.jobs("tour", task_id)

    assert airflow.xcoms(task_id, "return_value") == [
        {
            "apiVersion": "sparkoperator.k8s.io/v1beta2",
            "kind": "SparkApplication",
            "metadata": {"name": job.resource.name, "namespace": "default"},
        }
    ]
    assert airflow.xcoms(task_id, "pod_name") == [f"{job.resource.name}-driver"]
    assert airflow.xcoms(task_id, "pod_namespace") == ["default"]


def test_a_sensor_finds_the_job_by_the_operators_xcom(airflow, outcome, tour):
    assert outcome("unwatched") == (["success"], ["SUCCEEDED"])
    assert airflow.states("tour", "sensor") == ["success"]
    assert '[driver] arguments: ["for the sensor"' in tour


def test_only_delete_on_termination_deletes_the_resource(airflow, tour):
    eventually(lambda: airflow.jobs("tour", "from_file")[0].resource.HasField("delete_time"))
    [kept] = airflow.jobs("tour", "stored")

    assert kept.resource.expire_time.seconds - kept.end_time.seconds == 3600


def test_a_deferred_task_runs_a_stored_template(airflow, outcome, tour):
    assert outcome("stored") == (["success"], ["SUCCEEDED"])
    assert '[driver] arguments: ["stored.json", "2024-02-29"]' in tour
    assert airflow.jobs("tour", "stored")[0].resource.name.startswith("by-name-")


def test_each_mapped_task_adopts_its_own_success(airflow, outcome, tour):
    assert outcome("mapped") == (["success"] * 2, ["SUCCEEDED"] * 2)
    jobs = airflow.jobs("tour", "mapped")

    by_argument = {spec_of(job)["arguments"][0]: job.id for job in jobs}
    # Each first try is lost, so each second try had to find its own job.
    assert airflow.xcoms("mapped", "job_id") == [by_argument["east"], by_argument["west"]]
    assert "which is SUCCEEDED" in tour
    assert '[driver] arguments: ["east"]' not in tour


def test_the_diagnosis_is_the_error_and_the_next_try_starts_anew(outcome, tour):
    assert outcome("flaky") == (["success"], ["FAILED", "SUCCEEDED"])
    assert "ended FAILED (UserCode). The job's own code raised an exception." in tour
    assert "no such table" in tour
    assert "\x1b[2J" not in tour
    assert "Its events:" in tour


def test_a_new_try_adopts_a_live_job(outcome):
    assert outcome("adopts_live") == (["success"], ["SUCCEEDED"])


def test_without_reattaching_a_new_try_replaces_a_live_job(outcome):
    assert outcome("replaces_live") == (["success"], ["CANCELLED", "SUCCEEDED"])


def test_a_refusal_names_the_field(outcome, tour):
    assert outcome("refused") == (["failed"], [])
    assert "INVALID_ARGUMENT: spec.priority: must be from -100 to 100" in tour
