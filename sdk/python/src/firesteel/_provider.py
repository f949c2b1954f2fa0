"""What Airflow reads as it starts. Importing ``firesteel.airflow`` then would be circular."""

from __future__ import annotations

from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "firesteel",
        "name": "Firesteel",
        "description": "Runs Spark jobs on Kubernetes through Firesteel.",
        "connection-types": [
            {
                "connection-type": "firesteel",
                "hook-class-name": "firesteel.airflow.hook.FiresteelHook",
            }
        ],
        # Airflow 2's web server shows only the links that a provider lists.
        "extra-links": ["firesteel.airflow.link.FiresteelLink"],
    }
