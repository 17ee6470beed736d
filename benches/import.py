#!/usr/bin/env python3
"""Times `skillopt import` beside `skillopt_sleep.harvest.harvest` on the same transcripts.

With --real, they are real chats: a folder with `.claude/projects`, and a `workspace` that holds the
project's skills. It is only read. Otherwise they are generated, in Claude Code's format and in
two shapes:

  chat    short turns among the host's bookkeeping rows, and a skill in most tasks
  coding  long turns with tool results of up to 40 KB, and a skill in one task of five

The Python package `skillopt` is installed into a virtual environment in the scratch folder.
Each figure is the median of the runs, with the files in the page cache.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

PEER = "skillopt==0.2.0"
SKILLS = [f"skill-{number}" for number in range(10)]
SKILL_BODY = (
    "# Steps\n\n" + "Read the sources, then answer in three short lines.\n" * 20
)
CORRECTION = "No, that's wrong. I asked for this week's figures."
VOCABULARY = """report figure source line value error config build cache index queue user
table market model chip price result draft review branch module 数据 新闻"""
WORDS = VOCABULARY.split()
# The time is taken inside the process, so that the peer is not charged for starting Python.
HARVEST = """
import sys, time
from skillopt_sleep.harvest import harvest
wall, cpu = time.perf_counter(), time.process_time()
sessions = len(harvest(sys.argv[1]))
print(sessions, time.perf_counter() - wall, time.process_time() - cpu)
"""

Json = dict[str, object]


class Session:
    """Writes one transcript, and counts the cases that it should give."""

    def __init__(self, rng: random.Random, home: Path, code: str) -> None:
        self.rng, self.home, self.code = rng, home, code
        self.id, self.parent = self.new_id(), self.new_id()
        self.time = datetime.now(UTC) - timedelta(days=30 * rng.random())
        self.lines: list[str] = []
        self.cases = 0

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128)))

    def words(self, count: int) -> str:
        return " ".join(self.rng.choices(WORDS, k=count))

    def write(self, row: Json) -> None:
        self.lines.append(
            json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n"
        )

    def row(self, fields: Json) -> None:
        """A row of the conversation's tree."""
        head = {"parentUuid": self.parent, "isSidechain": False}
        self.parent, self.time = self.new_id(), self.time + timedelta(seconds=2)
        stamp = self.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        place = {"cwd": str(self.home), "sessionId": self.id, "version": "2.1.358"}
        self.write({**head, **fields, "uuid": self.parent, "timestamp": stamp, **place})

    def user(self, content: object, **more: object) -> None:
        self.row(
            {"type": "user", "message": {"role": "user", "content": content}, **more}
        )

    def assistant(self, part: Json) -> None:
        request = {"id": self.new_id(), "tail": [self.new_id() for _ in range(8)]}
        cache = [
            {"path": ["messages", n], "value": {"type": "ephemeral"}} for n in range(8)
        ]
        self.write(
            {"type": "api-request", "sessionId": self.id, **request, "cache": cache}
        )
        usage = {
            "input_tokens": 1200,
            "cache_read_input_tokens": 9000,
            "output_tokens": 40,
        }
        stop = "tool_use" if part["type"] == "tool_use" else "end_turn"
        message = {
            "id": self.new_id(),
            "role": "assistant",
            "content": [part],
            "usage": usage,
        }
        self.row({"message": {**message, "stop_reason": stop}, "type": "assistant"})

    def call(self, name: str, arguments: Json, output: str) -> None:
        call = self.new_id()
        self.assistant(
            {"type": "tool_use", "id": call, "name": name, "input": arguments}
        )
        result = {"tool_use_id": call, "type": "tool_result", "content": output}
        self.user([result], toolUseResult={"stdout": output, "stderr": ""})

    def turn(self, request: str, skill: str | None, coding: bool) -> None:
        self.write(
            {"type": "queue-operation", "sessionId": self.id, "content": request}
        )
        self.user(request, turnOrigin="human")
        for _ in range(3):
            self.row(
                {
                    "attachment": {"type": "note", "text": self.words(30)},
                    "type": "attachment",
                }
            )
        if skill:
            self.call("Skill", {"skill": skill}, f"Launching skill: {skill}")
            folder = self.home / ".claude/skills" / skill
            self.user(
                f"Base directory for this skill: {folder}\n\n{SKILL_BODY}", isMeta=True
            )
        for _ in range(self.rng.randint(1, 12) if coding else self.rng.randint(1, 2)):
            length = (
                min(40_000, int(self.rng.lognormvariate(7, 1.5))) if coding else 150
            )
            start = self.rng.randrange(len(self.code) - length)
            self.call(
                "Bash", {"command": self.words(3)}, self.code[start : start + length]
            )
        self.assistant({"type": "text", "text": self.words(120 if coding else 25)})
        self.write({"type": "last-prompt", "lastPrompt": request, "sessionId": self.id})

    def task(self, coding: bool) -> None:
        uses_skill = self.rng.random() < (0.2 if coding else 0.7)
        skill = self.rng.choice(SKILLS) if uses_skill else None
        # A command always opens a new task, so the number of cases is known.
        self.turn(f"/task-{self.rng.randrange(10**6)} {self.words(8)}", skill, coding)
        corrected = self.rng.random() < 0.3
        if corrected:
            self.turn(CORRECTION, None, coding)
        self.cases += uses_skill * (1 + corrected)


def generate(home: Path, shape: str, megabytes: int) -> tuple[int, int]:
    """Fills `home` with transcripts, and gives the numbers of sessions and cases."""
    rng = random.Random(1)
    code = "".join(
        '    let {} = {}("{}", {});\n'.format(*rng.choices(WORDS, k=4))
        for _ in range(9999)
    )
    written = sessions = cases = 0
    while written < megabytes * 10**6:
        session = Session(rng, home, code)
        for _ in range(rng.randint(2, 16)):
            session.task(shape == "coding")
        path = home / f".claude/projects/project-{sessions % 20}/{session.id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        written += path.write_bytes("".join(session.lines).encode())
        sessions, cases = sessions + 1, cases + session.cases
    os.sync()
    return sessions, cases


def reset(workspace: Path) -> None:
    for folder in (".skillopt", "skills"):
        shutil.rmtree(workspace / folder, ignore_errors=True)
    for name in SKILLS:
        (workspace / "skills" / name).mkdir(parents=True)
        text = f"---\nname: {name}\ndescription: Answers.\n---\n\n{SKILL_BODY}"
        (workspace / "skills" / name / "SKILL.md").write_text(text)


@dataclass
class Run:
    wall: float
    cpu: float
    megabytes: float
    output: str


def run(command: list[str], home: Path) -> Run:
    """The peak memory of a child is never below that of this script, about 20 MB."""
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env={"HOME": str(home)}
    ) as child:
        output = child.stdout.read().decode() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{command[0]} failed: {output}")
    peak = usage.ru_maxrss / (10**6 if sys.platform == "darwin" else 10**3)
    return Run(wall, usage.ru_utime + usage.ru_stime, peak, output)


def measure(python: Path, chats: Path, command: list[str], home: Path) -> list[Run]:
    """One harvest of `chats`, one first import and one import with nothing new."""
    peer = run([str(python), "-c", HARVEST, str(chats / "projects")], home)
    peer.output, wall, cpu = peer.output.split()
    peer.wall, peer.cpu = float(wall), float(cpu)
    return [peer, run(command, home), run(command, home)]


def counted(rounds: list[list[Run]]) -> tuple[int, int]:
    """The sessions that were harvested and the cases that were imported, in every round alike."""
    found = {
        (int(peer.output), *(json.loads(each.output)["imported"] for each in imports))
        for peer, *imports in rounds
    }
    sessions, cases, again = min(found)
    if len(found) > 1 or again or not cases:
        sys.exit(f"expected the same sessions and cases, then none; found {found}")
    return sessions, cases


def made_up(
    binary: Path, python: Path, home: Path, shape: str, megabytes: int, runs: int
) -> None:
    expected, workspace = generate(home, shape, megabytes), home / ".claude"
    command = [str(binary), "--workspace", str(workspace), "import", "--json"]
    rounds = []
    for _ in range(runs):
        reset(workspace)
        rounds.append(measure(python, workspace, command, home))
    if counted(rounds) != expected:
        sys.exit(f"expected {expected} sessions and cases; found {counted(rounds)}")
    report(f"{shape}, {megabytes} MB", rounds)


def real(binary: Path, python: Path, home: Path, folder: Path, runs: int) -> None:
    chats, workspace = folder / ".claude", home / "workspace"
    if not (chats / "projects").is_dir() or not (folder / "workspace").is_dir():
        sys.exit(f"{folder} must hold .claude/projects and workspace")
    # Reading them also puts them into the page cache.
    size = sum(read_through(file) for file in chats.rglob("*.jsonl"))
    command = [str(binary), "--workspace", str(workspace), "import", "--json"]
    command += ["--no-model", "--from", str(chats)]
    rounds = []
    for _ in range(runs):
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(folder / "workspace", workspace)
        rounds.append(measure(python, chats, command, home))
    report(f"{folder.name}, {size / 10**6:.0f} MB", rounds)


def read_through(path: Path) -> int:
    """In small pieces, since this script's memory counts towards its children's peak."""
    with path.open("rb") as file:
        return sum(map(len, iter(lambda: file.read(1 << 16), b"")))


def report(title: str, rounds: list[list[Run]]) -> None:
    print("\n{}: {} sessions, {} cases".format(title, *counted(rounds)))
    print(f"{'':22}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}{'faster':>9}{'by CPU':>9}")
    peer = None
    for index, name in enumerate(["harvest", "import", "import, nothing new"]):
        runs = [each[index] for each in rounds]
        wall, cpu = (
            statistics.median(r.wall for r in runs),
            statistics.median(r.cpu for r in runs),
        )
        peak, peer = max(r.megabytes for r in runs), peer or (wall, cpu)
        ratios = f"{peer[0] / wall:8.1f}x{peer[1] / cpu:8.1f}x"
        print(f"{name:22}{wall:8.3f}{cpu:8.3f}{peak:9.0f}{ratios}", flush=True)


def peer_python(scratch: Path, peer: str) -> Path:
    python = scratch / "venv/bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", scratch / "venv"], check=True)
    # A checkout may bear the version number of the last release.
    options = ["--quiet", "--no-deps", "--force-reinstall"]
    subprocess.run([python, "-m", "pip", "install", *options, peer], check=True)
    return python


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=Path("target/release/skillopt"))
    parser.add_argument("--scratch", type=Path, default=Path("target/import-bench"))
    parser.add_argument("--megabytes", type=int, nargs="+", default=[200, 2000])
    parser.add_argument(
        "--shapes", nargs="+", choices=["chat", "coding"], default=["chat", "coding"]
    )
    parser.add_argument(
        "--real", type=Path, nargs="+", metavar="FOLDER", help="time these instead"
    )
    parser.add_argument(
        "--peer", default=PEER, help="what pip installs: a release, or a checkout"
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--keep", action="store_true", help="leave the transcripts in place"
    )
    options = parser.parse_args()
    if not options.binary.is_file():
        sys.exit(
            f"{options.binary} is missing: run `cargo build --release`, or give --binary"
        )
    binary, scratch = options.binary.resolve(), options.scratch.resolve()
    python = peer_python(scratch, options.peer)
    for folder in options.real or []:
        real(binary, python, scratch / "real", folder.resolve(), options.runs)
        shutil.rmtree(scratch / "real")
    for shape in [] if options.real else options.shapes:
        for megabytes in options.megabytes:
            home = scratch / f"{shape}-{megabytes}"
            shutil.rmtree(home, ignore_errors=True)
            made_up(binary, python, home, shape, megabytes, options.runs)
            if not options.keep:
                shutil.rmtree(home)


if __name__ == "__main__":
    main()
