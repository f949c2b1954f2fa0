"""What can be known of the image without building it."""

import json
import os
import re
import tomllib
from pathlib import Path

from support import DEPLOY, ROOT
from support.container import container, libraries
from support.programs import free_port
from support.service import Client, application, wait_until_ready
from support.stack import Database, kubeconfig, new_namespace


def test_the_builder_has_the_crates_rust_version():
    wanted = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["rust-version"]
    assert f"FROM rust:{wanted}-" in (DEPLOY / "Dockerfile").read_text()


def test_the_build_context_has_every_file_that_the_crate_embeds():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    context = [ROOT / line[1:] for line in lines if line.startswith("!")]
    embedded = [
        (source.parent / name).resolve()
        for source in (ROOT / "src").rglob("*.rs")
        for name in re.findall(r'include_(?:str|bytes)!\("([^"]+)"', source.read_text())
    ]
    assert embedded
    assert [path for path in embedded if not any(map(path.is_relative_to, context))] == []


def test_the_binary_links_only_to_what_the_base_image_has():
    in_distroless_cc = r"(ld-linux.*|libc|libdl|libgcc_s|libm|libpthread|librt)\.so\.\d"
    names = [Path(path).name for path in libraries()]
    assert [name for name in names if not re.fullmatch(in_distroless_cc, name)] == []


def test_it_serves_renders_and_stops_as_the_images_user(tmp_path):
    port, http_port = free_port(), free_port()
    (tmp_path / "kubeconfig").write_text(kubeconfig({}))
    env = {
        "DATABASE_URL": Database().url,
        "KUBECONFIG": "/kubeconfig",
        "FIRESTEEL_NAMESPACE": new_namespace("image"),
        "FIRESTEEL_LISTEN": f"127.0.0.1:{port}",
        "FIRESTEEL_HTTP_LISTEN": f"127.0.0.1:{http_port}",
    }
    mounts = [(tmp_path / "kubeconfig", "/kubeconfig", True)]
    with container(tmp_path, env=env, mounts=mounts) as service:
        wait_until_ready(service.process, http_port)
        manifest = Client(port).json("render", "-", "--date=2024-02-29", stdin=application("/a.py"))
        assert manifest["metadata"]["name"].startswith("day-20240229-")
        assert service.stop() == 0
    messages = [json.loads(line)["message"] for line in service.log.read_text().splitlines()]
    assert {"serving", "stopping"} <= set(messages)


def test_its_defaults_refuse_to_serve_without_auth(tmp_path):
    env = {"DATABASE_URL": os.environ["DATABASE_URL"], "FIRESTEEL_NAMESPACE": "default"}
    with container(tmp_path, env=env, network=False) as service:
        assert service.exit_code() == 2
    assert "anyone who reaches 0.0.0.0:50051" in service.log.read_text()
