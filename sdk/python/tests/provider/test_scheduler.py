"""What only a real scheduler and triggerer do: catching up, clearing and killing."""

import json

import pytest
from airflow_home import DAGS
from harness import eventually

from firesteel import state_name

pytestmark = pytest.mark.slow

SCHEDULED = DAGS / "scheduled"


@pytest.fixture(scope="module", autouse=True)
def scheduler(airflow):
    with airflow.scheduler(SCHEDULED):
        yield


def test_clearing_cancels_live_jobs_and_repeats_a_success(airflow):
    def reach(task_id, *wanted):
        """Waits until the task's state, followed by those of its jobs, ends in these."""

        def states():
            jobs = airflow.jobs("cleared", task_id)
            return airflow.states("cleared", task_id) + [state_name(job.state) for job in jobs]

        eventually(states, lambda seen: tuple(seen[-len(wanted) :]) == wanted)

    def set_slots(count):
        airflow.query("update slot_pool set slots = %s returning pool", count)

    def is_followed(try_number):
        logs = airflow.home.glob(f"logs/**/task_id=deferred/attempt={try_number}.log.trigger.*")
        return any("Normal Queued" in log.read_text() for log in logs)

    def triggerer():
        return airflow.component("triggerer", "--skip-serve-logs", dags=SCHEDULED)

    with triggerer() as first_triggerer:
        reach("finished", "success", "SUCCEEDED")
        reach("in_worker", "running", "RUNNING")
        reach("deferred", "deferred", "RUNNING")
        eventually(lambda: is_followed(1))

        # Without slots, no new try can adopt a job before the old try is killed.
        set_slots(0)
        airflow.run("tasks", "clear", "--yes", "cleared", dags=SCHEDULED)
        reach("in_worker", "CANCELLED")
        reach("deferred", "CANCELLED")
        (airflow.home / "in_worker.gate").touch()
        set_slots(128)

        # A triggerer that stops kills no task, and so must leave the job alone.
        eventually(lambda: is_followed(2))
        first_triggerer.terminate()
        first_triggerer.wait()

    (airflow.home / "deferred.gate").touch()
    with triggerer():
        reach("finished", "success", "SUCCEEDED", "SUCCEEDED")
        reach("in_worker", "success", "CANCELLED", "SUCCEEDED")
        reach("deferred", "success", "CANCELLED", "SUCCEEDED")


def test_the_scheduler_catches_up_with_one_job_a_day(airflow):
    eventually(lambda: airflow.states("backlog", "load"), lambda seen: seen == ["success"] * 2)

    jobs = airflow.jobs("backlog", "load")
    arguments = sorted(json.loads(job.manifest)["spec"]["arguments"] for job in jobs)
    assert arguments == [["2024-02-27"], ["2024-02-28"]]
