"""Ten corrections in two simulated weeks, through `skillopt heartbeat`, beside pasting them."""

import argparse
import json
import re
import shutil
import tomllib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean

from . import plot, scenarios
from .agent import Turn, first_steps
from .arms import pasted
from .chats import Chat, take_turn
from .meter import Meter, Model, serve
from .options import command, model_of
from .scenarios import Json, Task
from .scorers import does_job
from .with_skillopt import configure
from .workspace import START, Workspace

DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
# Before the first correction, so that a round has its ten cases besides the evidence.
BACKLOG = 12
CHATS_A_DAY = 2
TESTS = 8
BEATS_A_DAY = 4


@dataclass(frozen=True)
class Day:
    """How things stand in the evening."""

    day: int
    skill: str
    complaints: list[str]
    tokens: int
    # For each habit, the share of unseen requests that keep it with the job done.
    kept: list[float]
    note: str


def schedule(task: Task) -> Iterator[tuple[int, list[str], Json | None]]:
    """Each day's number, its requests, and the habit that the user minds on it."""
    requests = task.train + DATA["requests"]
    yield 0, requests[:BACKLOG], None
    for at, first in enumerate(range(BACKLOG, len(requests), CHATS_A_DAY)):
        habit = None if at % 2 else DATA["habits"][at // 2]
        yield 1 + at + 2 * (at // 5), requests[first : first + CHATS_A_DAY], habit


def chat(meter: Meter, task: Task, request: str, pattern: str, complaint: str) -> Chat:
    turns = [take_turn(meter, task, [], request)]
    if re.search(pattern, turns[0].answer):
        return Chat([*turns, Turn("Thanks.")])
    return Chat([*turns, take_turn(meter, task, turns, complaint)], complaint)


def habits_kept(meter: Meter, task: Task) -> list[float]:
    requests, jobs = zip(*task.test[:TESTS], strict=True)
    steps = first_steps(meter, task, task.skill, list(requests))
    return [
        fmean(
            does_job(task, step, job) and bool(re.search(habit["pattern"], step.text))
            for step, job in zip(steps, jobs, strict=True)
        )
        for habit in DATA["habits"]
    ]


def heartbeats(
    space: Workspace, meter: Meter, binary: Path, evening: datetime
) -> tuple[int, str]:
    """A day's beats at that time, their tokens and their verdicts. The user accepts a staged edit.

    The tokens come from skillopt's ledger, which outlasts a run that is stopped in mid-day.
    """

    def skillopt(*args: str) -> Json:
        clock = ("faketime", "--exclude-monotonic", f"{evening:%Y-%m-%d %H:%M}")
        return space.run(*clock, binary, "--json", "-w", space.project, *args, TZ="UTC")

    with serve(meter) as url:
        configure(space, url, meter.model.name)
        skillopt("trust")
        beats = [skillopt("heartbeat", "--wait") for _ in range(BEATS_A_DAY)]
    meter.raise_failure()
    rounds = [beat["round"] for beat in beats if beat.get("round")]
    status = skillopt("status")
    if any(it["state"] == "in_review" for it in status["skills"]):
        skillopt("accept", space.task.name)
    return status["tokens_today"], " ".join(it["summary"] for it in rounds)


def live(arm: str, model: Model, options: argparse.Namespace) -> list[Day]:
    """Goes on from the days that are stored, since a heartbeat picks its own seeds."""
    first = scenarios.load()["closing-question"].task
    space, file = Workspace(options.out / arm, first), options.out / f"{arm}.json"
    days = [Day(**it) for it in json.loads(file.read_text())] if file.exists() else []
    if not days:
        space.create([])
        # A heartbeat imports the uses of a skill only if the host can load it.
        (space.project / ".claude").mkdir()
        (space.project / ".claude/skills").symlink_to("../skills")
    unbilled = Meter(model, 0)
    for day, requests, habit in list(schedule(first))[len(days) :]:
        last = days[-1] if days else Day(0, first.skill, [], 0, [], "")
        task, spent, note = replace(first, skill=last.skill), 0, ""
        complaints, morning = list(last.complaints), START + timedelta(days=day)
        for at, request in enumerate(requests):
            minded = (habit["pattern"], habit["complaints"][at]) if habit else ("", "")
            held = chat(unbilled, task, request, *minded)
            complaints += [held.complaint] if held.complaint else []
            time = morning + timedelta(minutes=20 * at)
            space.write_chat(100 * day + at + 1, held, time, space.project)
        if arm == "pasted":
            skill = pasted(first.skill, complaints)
        else:
            evening = morning + timedelta(hours=9)
            spent, note = heartbeats(space, Meter(model, 0), options.skillopt, evening)
            skill = space.instructions()
        kept = habits_kept(unbilled, replace(first, skill=skill))
        tokens = last.tokens + spent
        days.append(Day(day, skill, complaints, tokens, kept, note))
        file.write_text(json.dumps([asdict(it) for it in days], indent=1))
        print(arm, day, len(skill.split()), tokens, kept, note, sep=" | ", flush=True)
    return days


def main() -> None:
    parser = command("benches.gain.weeks", __doc__)
    options = parser.parse_args()
    if not shutil.which("faketime"):
        parser.error("it needs `faketime`, which sets each day's clock")
    model, options.out = model_of(options), options.out.resolve() / "weeks"
    arms = ("skillopt", "pasted")
    with ThreadPoolExecutor() as pool:
        lives = dict(
            zip(arms, pool.map(lambda it: live(it, model, options), arms), strict=True)
        )
    by_day = {
        arm: [(float(it.day), sum(it.kept)) for it in days]
        for arm, days in lives.items()
    }
    by_tokens = [(it.tokens / 1000, sum(it.kept)) for it in lives["skillopt"]]
    panels: dict[str, plot.Lines] = {
        "Days": by_day,
        "Thousands of tokens": {"skillopt": by_tokens},
    }
    drawing = plot.steps("Habits kept on unseen requests", len(DATA["habits"]), panels)
    (options.out / "weeks.svg").write_text(drawing, encoding="utf-8")


if __name__ == "__main__":
    main()
