"""All that differs between the versions of Airflow, from 2.7 on."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

import airflow

__all__ = [
    "AirflowException",
    "AirflowTaskTimeout",
    "BaseHook",
    "BaseOperator",
    "BaseOperatorLink",
    "BaseSensorOperator",
    "XCom",
    "conf",
    "current_state",
    "mask_secret",
    "redact",
]


def _find(name: str, *modules: str) -> Any:
    """``name`` from the first module that has it. Its old homes warn, so the newest comes first."""
    *newer, oldest = modules
    for module in newer:
        try:
            return getattr(import_module(module), name)
        except (ImportError, AttributeError):
            continue
    return getattr(import_module(oldest), name)


if TYPE_CHECKING:
    from airflow.sdk import BaseHook, BaseOperator, BaseOperatorLink, BaseSensorOperator, conf
    from airflow.sdk.exceptions import AirflowException, AirflowTaskTimeout
else:
    BaseHook = _find("BaseHook", "airflow.sdk", "airflow.hooks.base")
    BaseOperator = _find("BaseOperator", "airflow.sdk", "airflow.models.baseoperator")
    BaseOperatorLink = _find(
        "BaseOperatorLink",
        "airflow.sdk",
        "airflow.models.baseoperatorlink",
        "airflow.models.baseoperator",
    )
    BaseSensorOperator = _find("BaseSensorOperator", "airflow.sdk", "airflow.sensors.base")
    conf = _find("conf", "airflow.sdk", "airflow.configuration")
    AirflowException = _find("AirflowException", "airflow.sdk.exceptions", "airflow.exceptions")
    AirflowTaskTimeout = _find("AirflowTaskTimeout", "airflow.sdk.exceptions", "airflow.exceptions")

XCom = _find("XCom", "airflow.sdk.execution_time.xcom", "airflow.models.xcom")
mask_secret = _find(
    "mask_secret",
    "airflow.sdk.log",
    "airflow.sdk.execution_time.secrets_masker",
    "airflow.utils.log.secrets_masker",
)
redact = _find(
    "redact",
    "airflow.sdk._shared.secrets_masker",
    "airflow.sdk.execution_time.secrets_masker",
    "airflow.utils.log.secrets_masker",
)


def current_state(ti: Any) -> str | None:
    """Asks Airflow for the state that a trigger's task instance has now. Blocks."""
    if airflow.__version__.startswith("2."):
        from airflow.utils.session import create_session

        model = _find("TaskInstance", "airflow.models.taskinstance")
        with create_session() as session:
            query = session.query(model.state).filter_by(
                dag_id=ti.dag_id, task_id=ti.task_id, run_id=ti.run_id, map_index=ti.map_index
            )
            state: str | None = query.scalar()
    else:
        from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

        runs = RuntimeTaskInstance.get_task_states(
            dag_id=ti.dag_id, task_ids=[ti.task_id], run_ids=[ti.run_id], map_index=ti.map_index
        )
        state = next(iter(runs.get(ti.run_id, {}).values()), None)
    return state
