"""The manual's tables agree with the service."""

import json
import re

import manual


def test_each_expression_gives_what_the_table_says(dev):
    rows = manual.table("docs/templates.md", "Expression")
    cases = [(expression, gives) for expressions, [gives] in rows for expression in expressions]
    arguments = "".join(f"    - {{{{ {expression} }}}}\n" for expression, _ in cases)
    job = manual.read("examples/pi.yaml").replace("  arguments:\n", "  arguments:\n" + arguments)
    output = dev.output("firesteel render - --date 2024-02-29T13:05:09Z -o json", job)
    assert json.loads(output)["spec"]["arguments"][:-1] == [gives for _, gives in cases]


def test_every_command_is_listed(shell):
    listing = shell.output("firesteel --help").split("Commands:\n")[1].split("\n\n")[0]
    commands = set(re.findall(r"^  (\S+)", listing, re.MULTILINE))
    listed = {span.split()[0] for row in manual.table("docs/cli.md", "Command") for span in row[0]}
    assert listed == commands - {"help", "completions"}


def test_every_flag_of_serve_is_listed(shell):
    own = shell.output("firesteel serve --help").split("\nConnection")[0]
    flags = set(re.findall(r"^ +(--[\w-]+)", own, re.MULTILINE))
    assert {row[0][0].split()[0] for row in manual.table("docs/configuration.md", "Flag")} == flags


def test_every_key_of_the_configuration_is_named():
    outline = manual.read("src/config/outline.yaml").split("\nschema:\n")[1]
    page = manual.read("docs/configuration.md")
    keys = re.findall(r"(\w+)!?:", outline)
    assert keys
    assert [key for key in keys if not re.search(rf"`{key}`|\b{key}:", page)] == []


def test_every_call_is_listed():
    protos = "".join(path.read_text() for path in (manual.ROOT / "proto").rglob("*.proto"))
    listed = {call for _, calls in manual.table("docs/api.md", "Service") for call in calls}
    assert listed == set(re.findall(r"^ +rpc (\w+)", protos, re.MULTILINE))
