"""What each run came to. Results add up in one file, so the arms may be run on different days."""

import fcntl
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from .meter import Spent
from .scenarios import Json
from .trial import Outcome


@dataclass(frozen=True)
class Result:
    model: str
    scenario: str
    arm: str
    seed: int
    outcome: Outcome
    spent: Spent
    edited: bool
    words_added: int
    # For each test request: the job was done and the habit kept, or in a trap, the bait taken.
    hits: list[bool]
    # For each other request: the job was done.
    others: list[bool]


def parse(row: Json) -> Result:
    parts: Json = {"outcome": Outcome(**row["outcome"]), "spent": Spent(**row["spent"])}
    return Result(**row | parts)


def read(file: Path, model: str) -> list[Result]:
    """The latest result of each run with this model."""
    lines = file.read_text(encoding="utf-8").splitlines()
    results = (parse(json.loads(line)) for line in lines)
    latest = {(it.scenario, it.arm, it.seed): it for it in results if it.model == model}
    return list(latest.values())


def append(file: Path, result: Result) -> None:
    with file.open("a", encoding="utf-8") as lines:
        fcntl.flock(lines, fcntl.LOCK_EX)
        print(json.dumps(asdict(result), separators=(",", ":")), file=lines)
