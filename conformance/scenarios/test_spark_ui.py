"""A running job's Spark UI, through the service and the API server."""

import json
import re
from html import unescape
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from support.manifests import Application

SECRET = "hunter2-hunter2"


def test_the_spark_ui_works_through_the_service(stage):
    conf = {"spark.ui.enabled": "true", "spark.warehouse.password": SECRET}
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())

    def load(url, data=None, **headers):
        with browser.open(Request(url, data, headers), timeout=60) as answer:
            return answer.url, answer.read().decode(errors="replace")

    with stage.job("spark-ui", Application("run_query.py", conf=conf), record=False) as job:
        job.wait_until_ready()
        server = stage.run.server
        start, _ = load(f"{server}/jobs/{job.id}/spark-ui", b"", origin=server)
        root = start.removesuffix("jobs/")
        assert re.fullmatch(rf"http://127.0.0.1:\d+/ui/{job.id}/\w+/", root)
        assert not root.startswith(server)

        tabs = {
            "jobs": "Completed Jobs",
            "stages": "Completed Stages",
            "executors": "executorspage.js",
            "SQL": "Completed Queries",
            "environment": "spark.warehouse.password",
        }
        links = set()
        for tab, heading in tabs.items():
            url, page = load(root + tab)
            assert (url, heading in page, SECRET in page) == (f"{root}{tab}/", True, False)
            found = re.findall(r'(?:href|src)="(/[^"#]*)', page)
            links |= {urljoin(url, unescape(link)) for link in found}

        # Scripts, styles, and the pages of single jobs, stages and queries.
        assert [link for link in links if not link.startswith(root)] == []
        for part in ["static/", "jobs/job/", "stages/stage/", "SQL/execution/"]:
            assert any(link.startswith(root + part) for link in links), part
        for link in links:
            if "/kill/" not in link:
                load(link)

        # The executors' tab reads this.
        [application] = json.loads(load(f"{root}api/v1/applications")[1])
        _, executors = load(f"{root}api/v1/applications/{application['id']}/allexecutors")
        assert sorted(executor["id"] for executor in json.loads(executors)) == ["1", "driver"]
