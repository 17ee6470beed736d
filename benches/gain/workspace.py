"""Lays out the skill and the chats as Claude Code does, which skillopt and SkillOpt-Sleep both read."""

import json
import os
import re
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from .agent import Call
from .chats import Chat
from .scenarios import Json, Task

# Both get into prompts, so they are fixed, or no stored reply would fit a second run.
START = datetime(2026, 6, 1, 9, tzinfo=UTC)
FOLDER = Path("/project")


def said(role: str, content: object, **more: object) -> Json:
    return {"type": role, "message": {"role": role, "content": content}, **more}


def exchange(name: str, call: Call, result: str) -> Iterator[Json]:
    use = {"type": "tool_use", "id": name, "name": call.name, "input": call.arguments}
    yield said("assistant", [use])
    yield said(
        "user", [{"type": "tool_result", "tool_use_id": name, "content": result}]
    )


def rows(task: Task, chat: Chat) -> Iterator[Json]:
    for at, turn in enumerate(chat.turns):
        yield said("user", turn.request, turnOrigin="human")
        if at == 0:
            load = Call("Skill", {"skill": task.name})
            yield from exchange("load", load, f"Launching skill: {task.name}")
        for number, (call, result) in enumerate(turn.calls):
            yield from exchange(f"call_{at}_{number}", call, result)
        if turn.answer:
            yield said("assistant", [{"type": "text", "text": turn.answer}])


@dataclass(frozen=True)
class Workspace:
    home: Path
    task: Task

    @property
    def project(self) -> Path:
        return self.home / "project"

    @property
    def skill(self) -> Path:
        return self.project / "skills" / self.task.name / "SKILL.md"

    def create(self, chats: list[Chat]) -> None:
        shutil.rmtree(self.home, ignore_errors=True)
        self.skill.parent.mkdir(parents=True)
        head = f"---\nname: {self.task.name}\ndescription: {self.task.description}\n---"
        self.skill.write_text(f"{head}\n\n{self.task.skill}", encoding="utf-8")
        for number, chat in enumerate(chats, 1):
            self.write_chat(number, chat, START + timedelta(hours=number), FOLDER)

    def write_chat(self, number: int, chat: Chat, start: datetime, cwd: Path) -> None:
        name = str(uuid.UUID(int=number << 32))
        lines, parent = [], None
        for at, row in enumerate(rows(self.task, chat), 1):
            time = start + timedelta(seconds=10 * at)
            row |= {"parentUuid": parent, "sessionId": name, "cwd": str(cwd)}
            row["uuid"] = parent = str(uuid.UUID(int=(number << 32) + at))
            row["timestamp"] = time.strftime("%Y-%m-%dT%H:%M:%S.000Z")
            lines.append(json.dumps(row, separators=(",", ":")) + "\n")
        file = (
            self.home
            / ".claude/projects"
            / re.sub(r"[^a-zA-Z0-9]", "-", str(cwd))
            / f"{name}.jsonl"
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(lines), encoding="utf-8")
        os.utime(file, (start.timestamp(), start.timestamp()))

    def run(self, *command: str | Path, **env: str) -> Json:
        """Runs a command that prints JSON, with none of the user's settings or keys."""
        done = subprocess.run(
            command,
            cwd=self.project,
            env={"HOME": str(self.home), "PATH": os.defpath, **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        try:
            report: Json = json.loads(done.stdout)
        except ValueError:
            report = {}
        # A round that fails on the model's replies still has an outcome, which counts.
        if not report or (done.returncode != 0 and "outcome" not in report):
            raise OSError(f"{command[0]} failed: {done.stdout}{done.stderr}")
        return report

    def instructions(self) -> str:
        """What the agent now reads: the skill's body, and any instruction file."""
        text = self.skill.read_text(encoding="utf-8")
        parts = [re.sub(r"\A---\n.*?\n---\n", "", text, flags=re.DOTALL)]
        files = (self.project / name for name in ("AGENTS.md", "CLAUDE.md"))
        parts += [file.read_text(encoding="utf-8") for file in files if file.exists()]
        return "\n\n".join(part.strip() for part in parts)
