"""What a job's state means."""

from __future__ import annotations

from firesteel.v1.job_pb2 import JobState

_FINAL = (JobState.JOB_STATE_SUCCEEDED, JobState.JOB_STATE_FAILED, JobState.JOB_STATE_CANCELLED)


def has_ended(state: JobState.ValueType) -> bool:
    """Whether a job in this state will never change it."""
    return state in _FINAL


def state_name(state: JobState.ValueType) -> str:
    """The state as a word, such as ``SUCCEEDED``; the number, if only a newer service knows it."""
    if state not in JobState.values():
        return str(state)
    return JobState.Name(state).removeprefix("JOB_STATE_")
