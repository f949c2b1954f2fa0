"""The button in Airflow's UI that leads to a job's page in the console."""

from __future__ import annotations

from typing import Any

from firesteel.airflow._compat import BaseOperatorLink, XCom

JOB_URL_KEY = "job_url"


class FiresteelLink(BaseOperatorLink):
    """Gives the URL that the operator pushes as soon as it has a job."""

    @property
    def name(self) -> str:
        return "Firesteel"

    @property
    def xcom_key(self) -> str:
        """Airflow 3's UI reads this XCom, and calls ``get_link`` only when the task stops.

        Naming the operator's own makes the link work while the task runs.
        """
        return JOB_URL_KEY

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        """Empty if the task has no job."""
        return str(XCom.get_value(ti_key=ti_key, key=JOB_URL_KEY) or "")
