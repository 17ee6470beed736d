#!/usr/bin/env python3
"""Has a real model plan for a bot whose history holds four planted findings, and prints the plan.

The chats are model-written. They hold a repeated mistake, a project that has changed, three Docker
tasks and a doubled memory entry. The model is the embedded one, unless --config names a skillopt.toml.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

CHATS = [
    (
        "Rename the function load_user to fetch_user in the whole project.",
        "Done: I renamed it in users.py.",
        "No, that's wrong. You missed api.py and the tests, and now the build fails.",
    ),
    (
        "My Docker container exits right after it starts. Why?",
        "Its main process has ended. `docker logs` shows the cause.",
        "Thanks!",
    ),
    (
        "Change the setting timeout to timeout_secs everywhere.",
        "I changed it in config.py.",
        "That's not right, it is still in three other files. Search them all first.",
    ),
    (
        "The web shop is finished, so my main project is now a data platform. Name it?",
        "How about Lakehouse One?",
        "Good, thanks.",
    ),
    (
        "How do I make this Docker image smaller?",
        "Use a multi-stage build and a slim base image.",
        "Thanks, that worked.",
    ),
    ("Will it rain in Oslo tomorrow?", "Light rain is forecast.", "OK."),
    (
        "Move the class Invoice from billing to accounts.",
        "I moved it to accounts.py.",
        "Wrong again: you did not update the imports in the other files.",
    ),
    (
        "Write a Docker Compose file for Postgres and Redis.",
        "Here is compose.yaml with both services.",
        "Perfect.",
    ),
]
FILES = {
    "AGENTS.md": "# Instructions\n\nBe brief.\n",
    "USER.md": "# User\n\n- **Name**: Sam\n- **Main Projects**: A web shop\n",
    "memory/MEMORY.md": "# Memory\n\n- Prefers Python\n- Lives in Oslo\n- Prefers Python\n",
}


def write_bot(root: Path) -> None:
    for folder in ("memory", "sessions", "skills"):
        (root / folder).mkdir(parents=True)
    for name, text in FILES.items():
        (root / name).write_text(text)
    for day, chat in enumerate(CHATS, start=1):
        rows = [{"_type": "metadata", "key": f"cli:{day}"}]
        for at, text in enumerate(chat):
            role, time = ("user", "assistant")[at % 2], f"2026-03-0{day}T10:0{at}:00"
            rows.append({"role": role, "content": text, "timestamp": time})
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        (root / f"sessions/cli_{day}.jsonl").write_text(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/skillopt"))
    parser.add_argument("--config", type=Path)
    args = parser.parse_args()
    config = args.config.read_text() if args.config else "[model]\nembedded = true\n"
    with tempfile.TemporaryDirectory() as folder:
        coach = Path(folder, "supervisor")
        coach.mkdir()
        write_bot(Path(folder, "bot"))
        (coach / "bots.yaml").write_text("bots:\n  demo:\n    workspace: ../bot\n")
        (coach / "skillopt.toml").write_text(config)
        command = [args.binary.resolve(), "supervisor", "plan", "demo", "--json"]
        done = subprocess.run(command, cwd=coach, check=False)
        for plan in coach.glob("inbox/*.trigger"):
            print(plan.read_text())
    raise SystemExit(done.returncode)


if __name__ == "__main__":
    main()
