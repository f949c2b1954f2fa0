import math
import pickle
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from harness import MAIN_FILE, TEMPLATE, eventually

from firesteel import Application, JobState, errors, job_spec
from firesteel.v1.job_service_pb2 import ListEventsRequest


class Follower:
    """Follows one job in every way that a client can."""

    def __init__(self, pool, client, job_id):
        self.events, self.lines = [], []
        self._streams = [
            pool.submit(self._collect, client.events(job_id), self.events),
            pool.submit(self._collect, client.logs(job_id, follow=True), self.lines),
        ]
        self._wait = pool.submit(client.wait, job_id)

    @staticmethod
    def _collect(stream, items):
        for item in stream:
            items.append(item)

    def has_seen_it_run(self):
        is_running = any(event.state == JobState.JOB_STATE_RUNNING for event in self.events)
        return is_running and any(line.startswith("arguments:") for line in self.lines)

    def result(self):
        for stream in self._streams:
            stream.result()
        return self._wait.result()


def test_a_killed_service_loses_and_repeats_nothing(service, admin, connect_as, labels, tmp_path):
    gate, request_id = tmp_path / "gate", labels["test"]
    spec = job_spec(TEMPLATE, {"arguments": ["--gate", gate]}, labels=labels)
    clients = [connect_as("sync"), connect_as("asyncio")]
    job = clients[0].submit(spec, request_id=request_id)

    with ThreadPoolExecutor(8) as pool:
        followers = [Follower(pool, client, job.id) for client in clients]
        try:
            eventually(lambda: all(follower.has_seen_it_run() for follower in followers))
            service.kill()
            repeats = [pool.submit(each.submit, spec, request_id=request_id) for each in clients]
        finally:
            gate.touch()
        service.start()
        ends = [follower.result() for follower in followers]

    assert [end.state for end in ends] == [JobState.JOB_STATE_SUCCEEDED] * 2
    assert [repeat.result().id for repeat in repeats] == [job.id] * 2
    assert [each.id for each in admin.list_jobs(labels=labels)] == [job.id]
    stored = admin.call(admin.jobs.ListEvents, ListEventsRequest(job_id=job.id)).events
    log = list(admin.logs(job.id))
    assert log.count("done") == 1
    for follower in followers:
        assert follower.events == list(stored)[: len(follower.events)]
        assert follower.events[-1].state == JobState.JOB_STATE_SUCCEEDED
        assert follower.lines == log


class Relay:
    """Passes connections on to the service, and can lose its answers."""

    def __init__(self, service):
        self.loses_answers = False
        self._service = ("127.0.0.1", service.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._connections = []
        self.url = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def break_connections(self):
        for connection in self._connections[:]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.loses_answers = False

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.break_connections()

    def _serve(self):
        with self._listener, suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                self._connections.append(caller)
                threading.Thread(target=self._pass_on, args=[caller], daemon=True).start()

    def _pass_on(self, caller):
        with caller, socket.create_connection(self._service) as service, suppress(OSError):
            while True:
                source = select.select([caller, service], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if source is caller:
                    service.sendall(data)
                elif not self.loses_answers:
                    caller.sendall(data)


@pytest.fixture
def relay(service):
    relay = Relay(service)
    yield relay
    relay.close()


def test_a_submission_whose_answer_is_lost_makes_one_job(connect, admin, relay, labels):
    spec = job_spec(Application(main_file=MAIN_FILE), target="held", labels=labels)
    client = connect(url=relay.url)
    client.render(spec)
    relay.loses_answers = True

    with ThreadPoolExecutor(1) as pool:
        submission = pool.submit(client.submit, spec)
        eventually(lambda: list(admin.list_jobs(labels=labels)))
        assert not submission.done()
        relay.break_connections()

    assert [job.id for job in admin.list_jobs(labels=labels)] == [submission.result().id]


@pytest.fixture
def absent_url():
    """An address that is this test's own, and refuses connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{bound.getsockname()[1]}"


def test_when_patience_ends_the_error_holds_the_request_id(connect, absent_url):
    client, start = connect(url=absent_url, patience=0.5), time.monotonic()

    with pytest.raises(errors.UnavailableError) as raised:
        client.submit(job_spec(Application(main_file=MAIN_FILE)))

    assert time.monotonic() - start >= 0.5
    assert raised.value.request_id
    assert pickle.loads(pickle.dumps(raised.value)).request_id == raised.value.request_id


def test_a_wait_keeps_its_timeout_while_the_service_is_away(connect, absent_url):
    client = connect(url=absent_url, patience=math.inf)

    with pytest.raises(errors.UnavailableError):
        client.wait("any-aaaaaaaaaa", timeout=0.3)


def test_a_full_queue_is_retried_for_as_long_as_patience_lasts(connect, admin):
    spec = job_spec(Application(main_file=MAIN_FILE), target="full")
    admin.submit(spec, request_id="fills-the-queue")
    client, start = connect(patience=0.5), time.monotonic()

    with pytest.raises(errors.ResourceExhaustedError) as raised:
        client.submit(spec)

    assert time.monotonic() - start >= 0.5
    assert raised.value.retry_after == 5
