"""DAGs for a real scheduler and triggerer."""

from datetime import timedelta

from parts import dag, day, gate, manifest

from firesteel.airflow import FiresteelOperator

with dag("backlog", schedule="@daily", catchup=True, start_date=day(27), end_date=day(28)):
    FiresteelOperator(task_id="load", template_spec=manifest("{{ds}}"))

# Airflow 2 waits for retry_delay after it has killed a cleared task.
with dag("cleared", schedule="@once", default_args={"retry_delay": timedelta(0)}):
    FiresteelOperator(task_id="finished", template_spec=manifest(), retries=1)
    for deferrable in (False, True):
        task_id = "deferred" if deferrable else "in_worker"
        FiresteelOperator(
            task_id=task_id, template_spec=manifest(*gate(task_id)), deferrable=deferrable
        )
