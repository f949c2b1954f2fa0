import pytest
from airflow_home import Airflow


@pytest.fixture(scope="session")
def airflow(service, admin, tmp_path_factory):
    airflow = Airflow(tmp_path_factory.mktemp("airflow"), service, admin)
    airflow.run("db", "migrate")
    return airflow
