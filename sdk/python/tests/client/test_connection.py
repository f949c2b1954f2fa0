import codecs
import math

import pytest
import trustme
from harness import MAIN_FILE

from firesteel import Application, Client, errors, job_spec

SPEC = job_spec(Application(main_file=MAIN_FILE), target="held")


def test_a_token_function_is_asked_before_each_call(connect, service):
    tokens = iter([service.token, service.viewer_token, "unknown"])
    client = connect(token=lambda: next(tokens))

    assert client.submit(SPEC).creator == "token:tests"
    with pytest.raises(errors.PermissionDeniedError):
        client.submit(SPEC)
    with pytest.raises(errors.UnauthenticatedError):
        client.submit(SPEC)


def test_a_client_certificate_names_the_caller(connect, service):
    certificate = service.authority.issue_cert("billing", common_name="billing")
    client = connect(
        token=None,
        client_cert=certificate.cert_chain_pems[0].bytes(),
        client_key=certificate.private_key_pem.bytes().decode(),
    )

    assert client.submit(SPEC).creator == "cert:billing"


def test_files_saved_on_windows_work(connect, service, tmp_path):
    ca_cert = tmp_path / "ca.crt"
    ca_cert.write_bytes(codecs.BOM_UTF8 + service.ca_cert.read_bytes().replace(b"\n", b"\r\n"))

    client = connect(ca_cert=str(ca_cert), token=f"\ufeff{service.token}\r\n")

    assert client.submit(SPEC).creator == "token:tests"


def test_a_certificate_implies_https(connect, service):
    assert connect(url=f"127.0.0.1:{service.port}").render(SPEC).target == "held"


@pytest.mark.parametrize("fault", ["authority", "name"])
def test_an_untrusted_service_is_refused_without_retries(connect, service, fault):
    overrides = {
        "authority": {"ca_cert": trustme.CA().cert_pem.bytes()},
        "name": {"url": f"https://localhost:{service.port}"},
    }
    client = connect(patience=math.inf, **overrides[fault])

    with pytest.raises(errors.UnavailableError, match=r"(?i)certificate|verification"):
        client.submit(SPEC)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"url": ""}, "url must be"),
        ({"url": "grpc://127.0.0.1:1"}, "url must be"),
        ({"url": "https://127.0.0.1:port"}, "url must be"),
        ({"url": "https://127.0.0.1:1/api"}, "url must be"),
        ({"url": "https://me:hunter2@127.0.0.1:1"}, "url must be"),
        ({"url": "http://127.0.0.1:1", "ca_cert": b""}, "use https://"),
        ({"token": "hunter2\nx-other: header"}, "token must be one word"),
        ({"token": ""}, "token must be one word"),
        ({"ca_cert": "missing.crt"}, "ca_cert cannot be read"),
        ({"ca_cert": b"\x30\x82"}, "ca_cert holds no certificate"),
        ({"client_cert": b""}, "go together"),
    ],
)
def test_bad_settings_are_refused_at_once_and_by_name(settings, complaint):
    with pytest.raises(ValueError, match=complaint) as raised:
        Client(**{"url": "https://127.0.0.1:1", **settings})
    assert "hunter2" not in str(raised.value)
