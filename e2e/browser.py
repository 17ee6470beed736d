"""A scratch workspace, its dashboard on loopback, and a headless Chromium to look at it."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from scripted import MODEL, Json, Request

# Chromium then asks no server of its makers for anything.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium() -> Iterator[Browser]:
    """The browser that `CHROMIUM` names, or else the one on the PATH."""
    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser"]
    found = next(filter(None, (shutil.which(name) for name in names if name)), None)
    if found is None:
        raise SystemExit("no Chromium: install it, or name it in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=FLAGS)


def role(request: Request) -> str:
    """Which of skillopt's prompts a request is."""
    schema = request.body.get("response_format", {}).get("json_schema", {})
    return str(schema.get("name", "actor"))


def proposal(section: str, text: str, diagnosis: str, hypothesis: str) -> str:
    edit = {"operation": "insert", "section": section, "find": "", "text": text}
    return json.dumps({"diagnosis": diagnosis, "hypothesis": hypothesis} | edit)


class Workspace:
    """A workspace in the scratch `home`, whose model is the scripted server at `model`."""

    def __init__(self, binary: Path, home: Path, model: str, config: str = "") -> None:
        self.binary, self.root = binary.resolve(), home / "my-agent"
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"]}
        (self.root / "skills").mkdir(parents=True)
        config += f"\n[model]\nbase_url = '{model}/v1'\nname = '{MODEL}'\n"
        (self.root / "skillopt.toml").write_text(config + "[round]\ndrafts = 1\n")

    def skill(self, name: str) -> Path:
        return self.root / "skills" / name / "SKILL.md"

    def add(self, name: str, text: str) -> None:
        self.skill(name).parent.mkdir(parents=True)
        self.skill(name).write_text(text)

    def command(self, *args: str) -> list[str]:
        return [str(self.binary), "--json", *args]

    def start(self, *args: str) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        return subprocess.Popen(
            self.command(*args),
            cwd=self.root,
            env=self.env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
        )

    def lines(self, *args: str, stdin: str = "") -> list[Json]:
        process = self.start(*args)
        out, err = process.communicate(stdin)
        if process.returncode != 0:
            raise RuntimeError(f"skillopt {' '.join(args)}: {out}{err}")
        return [json.loads(line) for line in out.splitlines()]

    def run(self, *args: str) -> Json:
        return self.lines(*args)[0]

    def record(self, name: str, cases: Iterable[Json]) -> None:
        stdin = "".join(json.dumps(case) + "\n" for case in cases)
        self.lines("record", name, stdin=stdin)

    @contextmanager
    def dashboard(self, *args: str) -> Iterator[str]:
        """Serves the dashboard, and gives its address."""
        with self.start("dashboard", *args) as process:
            try:
                assert process.stdout
                yield json.loads(process.stdout.readline())["url"]
            finally:
                process.terminate()
