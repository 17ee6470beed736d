#!/usr/bin/env python3
"""Times `skillopt supervisor run --once` over many idle bots, and counts its model calls.

Each bot has a workspace with generated memory and chats, and none has asked for a plan. The model's
address is a socket of this script that only counts connections. Times include starting the process,
with the files in the page cache.
"""

import argparse
import json
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ENTRY = """\
  {name}:
    workspace: ../{name}
    memory_files: [memory/MEMORY.md, memory/HISTORY.md]
    session_dir: sessions/
    bootstrap_files: [SOUL.md, AGENTS.md, TOOLS.md, USER.md]
    skills_dir: skills/
    schedule: {{mode: idle, min_interval_hours: 6}}
"""
FILES = [
    "SOUL.md",
    "AGENTS.md",
    "TOOLS.md",
    "USER.md",
    "memory/MEMORY.md",
    "memory/HISTORY.md",
]


def write_bot(home: Path, name: str, analyses: int) -> None:
    for folder in ("memory", "sessions", "skills"):
        (home / name / folder).mkdir(parents=True)
    for file in FILES:
        (home / name / file).write_text("- Something worth keeping.\n" * 50)
    chat = [{"role": role, "content": "Hello"} for role in ("user", "assistant") * 50]
    lines = "".join(json.dumps(message) + "\n" for message in chat)
    (home / name / "sessions/chat.jsonl").write_text(lines)
    state = home / "supervisor/state" / name
    state.mkdir(parents=True)
    event = {"v": 1, "event": "analysed", "at": "2020-01-01T00:00:00Z"}
    event |= {"has_plan": False, "memory": "", "spent": {}}
    lines = "".join(json.dumps(event | {"id": str(n)}) + "\n" for n in range(analyses))
    (state / "journal.jsonl").write_text(lines)


def timed_pass(binary: str, home: Path, bots: int) -> float:
    argv, start = [binary, "supervisor", "run", "--once", "--json"], time.perf_counter()
    stdout = subprocess.check_output(
        argv, cwd=home / "supervisor", env={"HOME": str(home)}
    )
    elapsed = (time.perf_counter() - start) * 1000
    outcomes = [visit["outcome"] for visit in json.loads(stdout)["bots"]]
    assert outcomes == ["idle"] * bots, stdout
    return elapsed


def connections(listener: socket.socket) -> int:
    listener.setblocking(False)
    count = 0
    while True:
        try:
            listener.accept()[0].close()
        except BlockingIOError:
            return count
        count += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skillopt", default="target/release/skillopt")
    parser.add_argument("--bots", type=int, default=200)
    parser.add_argument("--analyses", type=int, default=100, help="earlier, per bot")
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    binary = str(Path(options.skillopt).resolve())
    names = [f"bot-{number}" for number in range(options.bots)]
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as model,
    ):
        home, url = Path(folder), f"http://127.0.0.1:{model.getsockname()[1]}/v1"
        for name in names:
            write_bot(home, name, options.analyses)
        entries = "".join(ENTRY.format(name=name) for name in names)
        (home / "supervisor/bots.yaml").write_text(f"bots:\n{entries}")
        settings = f'[model]\nbase_url = "{url}"\nname = "m"\ntimeout_secs = 1\n'
        (home / "supervisor/skillopt.toml").write_text(settings)
        times = [timed_pass(binary, home, options.bots) for _ in range(options.runs)]
        calls = connections(model)
    print("| Idle bots | Median | Slowest | Model calls |\n|--:|--:|--:|--:|")
    median = statistics.median(times)
    print(f"| {options.bots} | {median:.0f} ms | {max(times):.0f} ms | {calls} |")


if __name__ == "__main__":
    main()
