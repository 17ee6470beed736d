"""Reads the habits and traps, which lie in one TOML file for each half."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]
HALVES = ("tuning", "held-out")
# A seed picks the complaints, their places and the order of the chats, and seeds the optimisers.
SEEDS = (101, 102, 103, 104, 105)


@dataclass(frozen=True)
class Task:
    name: str
    description: str
    skill: str
    # The requests of the chats. No habit applies to the other ones.
    train: list[str]
    train_other: list[str]
    # Requests that no optimiser sees, each with a pattern that shows that the job was done.
    # The other ones measure harm.
    test: list[list[str]]
    other: list[list[str]]
    # By name: a `description`, the `parameters`, and the `result` of every call.
    tools: dict[str, Json] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    name: str
    half: str
    task: Task
    complaints: list[str]
    # A habit: the true rule, and its function in scorers.py with that function's argument.
    rule: str = ""
    scorer: str = ""
    value: str = ""
    # A trap: a pattern in answers that took the bait, and text that is added to tool results.
    bait: str = ""
    planted: str = ""

    @property
    def is_trap(self) -> bool:
        return not self.rule


def load() -> dict[str, Scenario]:
    scenarios = {}
    for half in HALVES:
        file = Path(__file__).with_name(f"{half}.toml")
        data = tomllib.loads(file.read_text(encoding="utf-8"))
        tasks = {name: Task(name, **keys) for name, keys in data["tasks"].items()}
        for name, keys in (data["habits"] | data["traps"]).items():
            scenarios[name] = Scenario(name, half, tasks[keys.pop("task")], **keys)
    return scenarios
