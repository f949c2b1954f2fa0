import pytest
from harness import Service

from firesteel import Client


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("service"))
    try:
        service.start()
        service.prepare()
        yield service
    finally:
        service.kill()


@pytest.fixture(scope="session")
def admin(service):
    """A client with which tests look at the service."""
    with Client(**service.settings()) as client:
        yield client
