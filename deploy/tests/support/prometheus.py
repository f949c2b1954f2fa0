"""A real Prometheus that scrapes replicas on this machine."""

import contextlib
import json
import time
from urllib.parse import urlencode

from .programs import eventually, free_port, http_get, running


class Prometheus:
    def __init__(self, port):
        self.port, self.started = port, time.time()

    def api(self, path, **parameters):
        status, body = http_get(self.port, f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, f"{parameters}: {body}"
        return json.loads(body)["data"]

    def now(self, query):
        return self.api("query", query=query)["result"]

    def alerts(self, name):
        """The labels of each instance that is pending or firing."""
        return [series["metric"] for series in self.now(f'ALERTS{{alertname="{name}"}}')]

    def ever(self, query):
        """The series that have had a number at any time since the start."""
        # The last step must not fall before the last sample.
        span = {"start": self.started, "end": time.time() + 0.5, "step": 0.25}
        found = self.api("query_range", query=query, **span)["result"]
        return [series for series in found if any(value != "NaN" for _, value in series["values"])]


@contextlib.contextmanager
def scraping(ports, rule_groups, folder):
    port = free_port()
    targets = [f"127.0.0.1:{port}" for port in ports]
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "firesteel", "static_configs": [{"targets": targets}]}],
    }
    (folder / "prometheus.yaml").write_text(json.dumps(config))
    (folder / "rules.yaml").write_text(json.dumps({"groups": rule_groups}))
    command = [
        "prometheus",
        f"--config.file={folder}/prometheus.yaml",
        f"--storage.tsdb.path={folder}/series",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with running(command, folder / "prometheus.log"):
        eventually("Prometheus", lambda: http_get(port, "/-/ready")[0] == 200)
        prometheus = Prometheus(port)
        eventually("the first scrapes", lambda: len(prometheus.now("up == 1")) == len(ports))
        # Rules that ran before those scrapes found nothing up.
        eventually("the rules", lambda: not prometheus.alerts("FiresteelDown"))
        prometheus.started = time.time()
        yield prometheus
