"""A reader who follows a tutorial sees what it shows."""

import re

import pytest

import manual
from shell import Shell, wait_for

DIGEST = r"sha256:[\da-f]{64}"


@pytest.fixture
def folder(tmp_path):
    """Stands for the reader's folder, so that a tutorial's files stay out of the checkout."""
    (tmp_path / "examples").symlink_to(manual.ROOT / "examples")
    return tmp_path


def follow(shell, steps):
    """Runs the steps in one shell, holds each to the page, and gives all that they printed."""
    assert steps
    results = shell.session(step.command for step in steps)
    for step, (code, output) in zip(steps, results, strict=True):
        assert code == step.exit_code, f"{step.command}\n{output}"
        assert not manual.missing(step.shown, output), f"{step.command}\n{output}"
    return "".join(output for _, output in results)


def test_no_tutorial_is_left_untried():
    pages = {path.stem for path in manual.ROOT.glob("docs/tutorials/*.md")}
    assert pages == {"admin", "data-engineer", "service-author"}


@pytest.mark.parametrize("name", ["data-engineer", "service-author"])
def test_a_tutorial_beside_the_local_stack(dev, programs, folder, name):
    page = f"docs/tutorials/{name}.md"
    assert not manual.commands(page), "only the commands of `console` blocks are run"
    for file, text in manual.files(page).items():
        (folder / file).write_text(text)
    shell = Shell(programs, folder, FIRESTEEL_SERVER=dev.env["FIRESTEEL_SERVER"])
    follow(shell, manual.transcript(page))


def test_the_admins_tutorial(programs, folder, own_data_dir):
    page = "docs/tutorials/admin.md"
    shell = Shell(programs, folder, FIRESTEEL_DATA_DIR=own_data_dir)
    steps = manual.transcript(page)
    tokens = [step for step in steps if step.command.startswith("firesteel token new")]

    # The reader pastes the digests that were printed in place of those that the page shows.
    shown = re.findall(DIGEST, "\n".join(line for step in tokens for line in step.shown))
    digests = dict(zip(shown, re.findall(DIGEST, follow(shell, tokens)), strict=True))
    for file, text in manual.files(page).items():
        (folder / file).write_text(re.sub(DIGEST, lambda digest: digests[digest[0]], text))

    [start] = manual.commands(page)
    with shell.serving(start) as client:
        status = 'firesteel status --token "$(cat ops.token)"'
        wait_for(lambda: re.search(r"default +reachable", client.run(status)[1]))
        follow(client, steps[len(tokens) :])
