"""The ``firesteel`` connection type."""

from __future__ import annotations

import json
import re
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from asgiref.sync import sync_to_async

from firesteel import AsyncClient, Client, FiresteelError
from firesteel.airflow._compat import BaseHook
from firesteel.airflow._tries import UNNAMED
from firesteel.v1.admin_service_pb2 import ListTargetsRequest

_DEFAULT_PORT = 50051
_DEFAULT_PATIENCE = 300
_CERTIFICATES = ("ca_cert", "client_cert", "client_key")
_EXTRAS = ("tls", *_CERTIFICATES, "token_file", "patience", "deployment", "console_url")
_BASE_URL = re.compile(r"https?://[^\s/?#@]+(/[^\s?#]*)?")


class FiresteelHook(BaseHook):
    """Makes clients from a connection: its host, its port, and its password as the token.

    Extras: ``tls`` (default true); ``ca_cert``, ``client_cert`` and ``client_key``, as paths or
    PEM; ``token_file``, read before each call; ``patience`` in seconds; ``deployment``; and
    ``console_url``, where browsers reach the service if not at the connection's address.
    """

    conn_name_attr = "firesteel_conn_id"
    default_conn_name = "firesteel_default"
    conn_type = "firesteel"
    hook_name = "Firesteel"

    def __init__(self, firesteel_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.firesteel_conn_id = firesteel_conn_id

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return {
            "hidden_fields": ["schema", "login"],
            "relabeling": {"password": "Token"},
            "placeholders": {
                "port": str(_DEFAULT_PORT),
                "extra": json.dumps({"tls": True, "ca_cert": "/etc/firesteel/ca.crt"}),
            },
        }

    @property
    def deployment(self) -> str:
        """Tells this Airflow's jobs from those of another that has DAGs of the same names."""
        return str(self._extras.get("deployment") or UNNAMED)

    @property
    def console_url(self) -> str:
        """Where people reach the console, without a slash at the end."""
        url = str(self._extras.get("console_url") or self._url())
        return url.rstrip("/")

    def get_conn(self, *, patience: float | None = None) -> Client:
        """A new client, for the caller to close. ``patience`` overrides the connection's."""
        settings = self._client_settings()
        return Client(**settings if patience is None else {**settings, "patience": patience})

    async def get_async_conn(self) -> AsyncClient:
        """A new asyncio client, for the caller to close."""
        return AsyncClient(**await sync_to_async(self._client_settings)())

    def test_connection(self) -> tuple[bool, str]:
        try:
            with self.get_conn(patience=0) as client:
                targets = client.call(client.admin.ListTargets, ListTargetsRequest()).targets
        except (FiresteelError, OSError, ValueError) as error:
            return False, str(error)
        return True, f"Connected. Targets: {', '.join(target.name for target in targets)}"

    @cached_property
    def _connection(self) -> Any:
        connection = self.get_connection(self.firesteel_conn_id)
        # Another type's password is another system's secret, which must not be sent.
        if connection.conn_type not in (None, "", self.conn_type):
            raise self._fault(f"has the type {connection.conn_type}; use one of type firesteel")
        return connection

    @cached_property
    def _extras(self) -> dict[str, Any]:
        try:
            json.loads(self._connection.extra or "{}")
        except ValueError:
            # Airflow would log this, and go on as if there were no extras.
            raise self._fault("has extras that are not valid JSON; mend them") from None
        extras: dict[str, Any] = self._connection.extra_dejson
        if unknown := [key for key in extras if key not in _EXTRAS]:
            raise self._fault(f"has the unknown extra {unknown[0]!r}; use {', '.join(_EXTRAS)}")
        if (url := extras.get("console_url")) and not _BASE_URL.fullmatch(str(url)):
            # The value is not quoted, since it may hold a password.
            raise self._fault("has a malformed console_url; use https://HOST or http://HOST:PORT")
        return {key: value for key, value in extras.items() if value not in (None, "")}

    def _client_settings(self) -> dict[str, Any]:
        token = self._connection.password or None
        if token_file := self._extras.get("token_file"):
            if token:
                raise self._fault("has both a password and a token_file; keep one")
            token = partial(Path(token_file).read_text, encoding="utf-8")
        try:
            patience = float(self._extras.get("patience", _DEFAULT_PATIENCE))
        except (TypeError, ValueError):
            raise self._fault("has a patience that is no number; give seconds") from None
        certificates = {key: self._extras.get(key) for key in _CERTIFICATES}
        return {"url": self._url(), "token": token, "patience": patience, **certificates}

    def _url(self) -> str:
        host = (self._connection.host or "").strip().rstrip("/")
        if not host:
            raise self._fault("has no host; set it to the service's")
        # The extras of a connection that is given as a URI are all strings.
        tls = str(self._extras.get("tls", not host.startswith("http://"))).lower()
        if tls not in ("true", "false"):
            raise self._fault(f"has tls={tls}; use true or false")
        scheme = "https" if tls == "true" else "http"
        address = host.removeprefix(f"{scheme}://")
        if "://" in address:
            raise self._fault(f"has a host whose scheme is not {scheme}://; leave the scheme out")
        if address.count(":") > 1 and not address.startswith("["):
            address = f"[{address}]"
        if ":" not in address.rpartition("]")[2]:
            address = f"{address}:{self._connection.port or _DEFAULT_PORT}"
        return f"{scheme}://{address}"

    def _fault(self, problem: str) -> ValueError:
        return ValueError(f"connection {self.firesteel_conn_id} {problem}")
