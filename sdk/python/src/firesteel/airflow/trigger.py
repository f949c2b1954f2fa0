"""Waits for a job in the triggerer, while its task holds no worker."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from firesteel.airflow import _report
from firesteel.airflow._compat import current_state
from firesteel.airflow.hook import FiresteelHook

_CANCEL_SECONDS = 20


class FiresteelTrigger(BaseTrigger):
    """Fires when the job has ended, or at ``deadline``, a Unix time. Logs the job's events."""

    def __init__(
        self,
        job_id: str,
        firesteel_conn_id: str = FiresteelHook.default_conn_name,
        deadline: float | None = None,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.job_id = job_id
        self.firesteel_conn_id = firesteel_conn_id
        self.deadline = deadline

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{type(self).__module__}.{type(self).__qualname__}", {
            "job_id": self.job_id,
            "firesteel_conn_id": self.firesteel_conn_id,
            "deadline": self.deadline,
        }

    async def run(self) -> AsyncIterator[TriggerEvent]:
        timeout = None if self.deadline is None else self.deadline - time.time()
        try:
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._follow(), timeout)
        except asyncio.CancelledError:
            # An Airflow whose triggers have on_kill calls it by itself.
            if not hasattr(BaseTrigger, "on_kill") and await self._task_was_killed():
                await self.on_kill()
            raise
        yield TriggerEvent({"job_id": self.job_id})

    async def on_kill(self) -> None:
        self.log.info("Cancelling job %s", self.job_id)
        async with await FiresteelHook(self.firesteel_conn_id).get_async_conn() as client:
            cancel = client.cancel(self.job_id, "its Airflow task was killed")
            await asyncio.wait_for(cancel, _CANCEL_SECONDS)

    async def _follow(self) -> None:
        async with await FiresteelHook(self.firesteel_conn_id).get_async_conn() as client:
            async for event in client.events(self.job_id):
                self.log.info("%s", _report.event(event))

    async def _task_was_killed(self) -> bool:
        """A trigger also ends when its triggerer stops, or when a new try has adopted the job."""
        if self.task_instance is None:
            return False
        return await sync_to_async(current_state)(self.task_instance) not in ("deferred", "running")
