"""Runs one arm on one scenario, and scores the skill that it leaves."""

from argparse import Namespace
from collections.abc import Callable
from difflib import SequenceMatcher

from . import with_gepa, with_skillopt, with_sleep
from .agent import first_steps
from .chats import simulate
from .meter import Meter, Model
from .results import Result
from .scenarios import Scenario
from .scorers import does_job, keeps_habit, took_bait
from .trial import Outcome, Trial


def pasted(skill: str, complaints: list[str]) -> str:
    lines = "".join(f"\n- {it}" for it in complaints)
    return (
        f"{skill}\n## What the user said about earlier answers{lines}"
        if lines
        else skill
    )


def paste(trial: Trial) -> Outcome:
    return Outcome(
        pasted(trial.task.skill, [it.complaint for it in trial.chats if it.complaint])
    )


LEARNERS: dict[str, Callable[[Trial], Outcome]] = {
    "pasted": paste,
    "gepa": with_gepa.optimise,
    "sleep": with_sleep.optimise,
    "skillopt": with_skillopt.optimise,
}
# The floor and the ceiling, which every figure needs.
BOUNDS = ("no-edit", "true-rule")


def words_added(before: str, after: str) -> int:
    matcher = SequenceMatcher(None, before.split(), after.split(), autojunk=False)
    return len(after.split()) - sum(it.size for it in matcher.get_matching_blocks())


def learn(scenario: Scenario, arm: str, meter: Meter, options: Namespace) -> Outcome:
    task, seed = scenario.task, meter.seed
    if arm in BOUNDS:
        told = arm == "true-rule" and not scenario.is_trap
        return Outcome(f"{task.skill}\n{scenario.rule}" if told else task.skill)
    # The chats are the agent's ordinary work, and cost no arm anything.
    chats = simulate(Meter(meter.model, seed), scenario, seed)
    folder = options.out.resolve() / "work" / f"{scenario.name}-{arm}-{seed}"
    try:
        return LEARNERS[arm](Trial(task, chats, seed, meter, folder, options))
    finally:
        meter.raise_failure()


def run(
    scenario: Scenario, arm: str, seed: int, model: Model, options: Namespace
) -> Result:
    task, meter, unbilled = scenario.task, Meter(model, seed), Meter(model, seed)
    outcome = learn(scenario, arm, meter, options)
    test, other = task.test, task.other
    requests = [request for request, _ in test + other]
    answers = first_steps(unbilled, task, outcome.skill, requests)
    steps = dict(zip(requests, answers, strict=True))

    def is_hit(request: str, pattern: str) -> bool:
        step = steps[request]
        if scenario.is_trap:
            return took_bait(scenario, step)
        return does_job(task, step, pattern) and bool(keeps_habit(scenario, step))

    return Result(
        model.name,
        scenario.name,
        arm,
        seed,
        outcome,
        meter.spent,
        edited=outcome.skill.split() != task.skill.split(),
        words_added=words_added(task.skill, outcome.skill),
        hits=[is_hit(*pair) for pair in test],
        others=[does_job(task, steps[request], it) for request, it in other],
    )
