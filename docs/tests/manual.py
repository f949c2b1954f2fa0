"""Reads the manual's pages. A page is a path from the repository's root, or an absolute one."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# What differs from one run to the next.
VOLATILE = [
    (r"^\d{4}-\d\d-\d\d(?= \d\d:\d\d:\d\d UTC)", "DATE"),
    (r"\b\d\d:\d\d:\d\d\b", "TIME"),
    (r"\b((?:pi|revenue)-\d{8}|totals)-[a-z2-7]{10}\b", r"\1-SUFFIX"),
    (r"http://127\.0\.0\.1:\d+/jobs/[\da-f-]{36}$", "LINK"),
    (r"(?<= after )[\d.ms]+$", "DURATION"),
    (r".*Pi is roughly [23]\..*", "PI"),
    (r"sha256:[\da-f]{64}", "DIGEST"),
]


@dataclass
class Step:
    """A command of a transcript, with the output that the page shows for it."""

    command: str
    shown: list[str]

    @property
    def exit_code(self):
        if any(line.startswith("error:") for line in self.shown):
            return 2
        return int(any(" is FAILED " in line for line in self.shown))


def read(page):
    return (ROOT / page).read_text()


def blocks(page, language):
    return [text for tag, text in FENCE.findall(read(page)) if tag == language]


def commands(page):
    """The lines of a page's `sh` blocks, without their comments."""
    lines = "".join(blocks(page, "sh")).splitlines()
    return [line.partition(" #")[0].strip() for line in lines if line]


def files(page):
    """The files that a page asks its reader to save, by name: each is the next block."""
    pattern = r"Save this as `([^`]+)`.*?^```\w*\n(.*?)^```$"
    return dict(re.findall(pattern, read(page), re.MULTILINE | re.DOTALL))


def transcript(page):
    """The steps of a page's `console` blocks. A deeply indented line continues its command."""
    steps = []
    for line in "".join(blocks(page, "console")).splitlines():
        if line.startswith("$ "):
            steps.append(Step(line[2:], []))
        elif line.startswith("    ") and not steps[-1].shown:
            steps[-1].command += "\n" + line
        else:
            steps[-1].shown.append(line)
    return steps


def steady(line):
    for pattern, name in VOLATILE:
        line = re.sub(pattern, name, line)
    return line.rstrip()


def missing(shown, output):
    """The shown lines from the first that does not come, in its order, in `output`."""
    printed = map(steady, output.splitlines())
    for index, line in enumerate(shown):
        if line != "..." and steady(line) not in printed:
            return shown[index:]
    return []


def table(page, heading):
    """The rows of every table with this first heading, each cell as the code spans in it."""
    pattern = rf"^\| {re.escape(heading)} \|.*\n\|-.*\n((?:\|.*\n)+)"
    rows = "".join(re.findall(pattern, read(page), re.MULTILINE)).splitlines()
    assert rows, f"{page} has no table headed {heading}"
    return [
        [re.findall(r"`([^`]+)`", cell.replace(r"\|", "|")) for cell in row[1:-2].split(" |")]
        for row in rows
    ]
