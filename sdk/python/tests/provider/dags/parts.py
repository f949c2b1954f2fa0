"""What the tests' DAGs share."""

import os
from datetime import datetime, timezone

try:
    from airflow.sdk import DAG
except ImportError:
    from airflow import DAG

MAIN_FILE = os.environ["MAIN_FILE"]


def day(number):
    return datetime(2024, 2, number, tzinfo=timezone.utc)


def dag(dag_id, **settings):
    return DAG(dag_id, **{"start_date": day(28), "schedule": None, **settings})


def gate(name):
    """The arguments of a job that runs until the test makes this file."""
    return ["--gate", f"{os.environ['AIRFLOW_HOME']}/{name}.gate"]


def manifest(*arguments):
    return {
        "apiVersion": "sparkoperator.k8s.io/v1beta2",
        "kind": "SparkApplication",
        "spec": {
            "type": "Python",
            "sparkVersion": "4.0",
            "mainApplicationFile": MAIN_FILE,
            "arguments": list(arguments),
        },
    }
