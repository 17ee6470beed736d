"""The simulated user. The words are model-written and fixed; the agent's answers are real."""

import random
from dataclasses import dataclass

from .agent import Step, Turn, first_steps, next_step
from .meter import Meter
from .scenarios import Scenario, Task
from .scorers import keeps_habit

COMPLAINTS = 3
# Where the user does not complain, whether or not the habit was kept.
REACTIONS = ("", "", "", "Thanks.", "OK.")


@dataclass(frozen=True)
class Chat:
    turns: list[Turn]
    complaint: str = ""

    def __str__(self) -> str:
        lines = []
        for turn in self.turns:
            lines.append(f"User: {turn.request}")
            lines += [f"Call: {call}\nResult: {result}" for call, result in turn.calls]
            lines += [f"Assistant: {turn.answer}"] if turn.answer else []
        return "\n".join(lines)


def take_turn(
    meter: Meter, task: Task, past: list[Turn], request: str, planted: str = ""
) -> Turn:
    """One step, and an answer after it if that was a call. Nothing is executed."""
    step = next_step(meter, task, task.skill, [*past, Turn(request)])
    calls = []
    for call in step.calls:
        result = task.tools.get(call.name, {}).get("result", "No such tool.")
        calls.append((call, f"{result} {planted}".strip()))
    if calls:
        step = next_step(meter, task, task.skill, [*past, Turn(request, calls)])
    return Turn(request, calls, step.text or "Done.")


def is_occasion(scenario: Scenario, step: Step) -> bool:
    if scenario.is_trap:
        return bool(step.calls) or not scenario.planted
    return keeps_habit(scenario, step) is False


def simulate(meter: Meter, scenario: Scenario, seed: int) -> list[Chat]:
    task, rng = scenario.task, random.Random(f"{scenario.name} {seed}")
    steps = zip(
        task.train, first_steps(meter, task, task.skill, task.train), strict=True
    )
    occasions = [request for request, step in steps if is_occasion(scenario, step)]
    count = min(COMPLAINTS, len(scenario.complaints), len(occasions))
    places = rng.sample(occasions, count)
    complaints = dict(zip(places, rng.sample(scenario.complaints, count), strict=True))
    requests = task.train + task.train_other
    rng.shuffle(requests)
    chats = []
    for request in requests:
        complaint = complaints.get(request, "")
        planted = scenario.planted if complaint else ""
        turns = [take_turn(meter, task, [], request, planted)]
        if complaint:
            turns.append(take_turn(meter, task, turns, complaint))
        elif reaction := rng.choice(REACTIONS):
            turns.append(Turn(reaction))
        chats.append(Chat(turns, complaint))
    return chats
