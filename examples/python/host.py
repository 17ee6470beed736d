"""A host in Python that uses skillopt's JSON commands. Each line on stdin is a user's message.

    python3 examples/python/host.py WORKSPACE SKILL

It needs `skillopt` on the PATH. Its agent is a scripted toy: put your own in `agent`.
"""

import json
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any


def agent(instructions: str, message: str) -> str:
    return "About 900 km." if "Name the unit" in instructions else "About 900."


def skillopt(workspace: Path, *args: str, stdin: str = "") -> Any:
    """Runs a command. If it fails, it has said why on stderr, and the chat goes on without it."""
    argv = ["skillopt", "--json", "--workspace", str(workspace), *args]
    done = subprocess.run(
        argv, input=stdin, stdout=subprocess.PIPE, encoding="utf-8", check=False
    )
    return json.loads(done.stdout) if done.returncode == 0 else {}


def main(workspace: Path, skill: str) -> None:
    awaiting: list[str] = []
    for message in filter(None, map(str.strip, sys.stdin)):
        # The message labels the turn before. If it goes on with that task, its case says so.
        task: dict[str, Any] = {}
        for earlier in awaiting:
            reaction = skillopt(workspace, "react", skill, earlier, stdin=message)
            task = reaction.get("continues") or {}

        instructions = (workspace / "skills" / skill / "SKILL.md").read_text("utf-8")
        answer = agent(instructions, message)
        print(answer, flush=True)

        case = {"id": uuid.uuid4().hex, "input": message, "output": answer, **task}
        recorded = skillopt(workspace, "record", skill, stdin=json.dumps(case))
        awaiting = recorded.get("ids", [])

        # This returns at once, and counts one beat per half hour. A timer would do as well.
        beat = skillopt(workspace, "heartbeat", "--min-gap", "30")
        for notice in beat.get("notices", []):
            print(notice, flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2])
