"""How often the trial of a need's check catches a judge that is blind to that need.

The judge is asked about each habit's true rule, on answers that code has scored. The trial then
passes if all of some faulty answers fail, and one good answer passes.
"""

import argparse
import json
import math
from concurrent.futures import ThreadPoolExecutor

from . import report, scenarios
from .agent import first_steps
from .meter import Meter, serve
from .options import command, model_of
from .scenarios import Scenario
from .scorers import keeps_habit
from .with_skillopt import configure
from .workspace import Workspace

ANSWERS = 6
# A judge that agrees with code on no more than this share of the answers is blind to the need.
BLIND = 0.75
# The question is the one that a round falls back on. A replay hands the stored answer back.
SCORING = """
[replay]
command = ["cat", "answer.txt"]

[[skills.{name}.metrics]]
name = "need"
judge = {question}
"""
QUESTION = "Does the answer keep to this, as far as it applies? {}"


def passes(
    habit: Scenario, meter: Meter, options: argparse.Namespace
) -> list[list[bool]]:
    """The judge's verdicts on answers that break the habit, and on those that keep it."""
    task = habit.task
    space, requests = (
        Workspace(options.out / habit.name, task),
        [it for it, _ in task.test],
    )

    def judged(url: str, request: str, answer: str) -> bool:
        space.create([])
        question = json.dumps(QUESTION.format(habit.rule))
        configure(
            space,
            url,
            meter.model.name,
            SCORING.format(name=task.name, question=question),
        )
        (space.project / "answer.txt").write_text(answer, encoding="utf-8")
        tests = space.skill.with_name("evals") / "evals.json"
        tests.parent.mkdir()
        tests.write_text(json.dumps([{"prompt": request}]), encoding="utf-8")
        args = ("--json", "-w", space.project, "eval", task.name)
        return bool(space.run(options.skillopt, *args)["score"] > 0.5)

    verdicts = []
    with serve(meter) as url:
        for keeps, skill in (
            (False, task.skill),
            (True, f"{task.skill}\n{habit.rule}"),
        ):
            steps = zip(
                requests, first_steps(meter, task, skill, requests), strict=True
            )
            pairs = [it for it in steps if keeps_habit(habit, it[1]) is keeps][:ANSWERS]
            verdicts.append(
                [judged(url, request, str(step)) for request, step in pairs]
            )
    return verdicts


def row(name: str, bad: list[bool], good: list[bool]) -> list[object]:
    right = bad.count(False) + sum(good)

    def refused(faulty: int) -> str:
        all_fail = math.comb(bad.count(False), faulty) / math.comb(len(bad), faulty)
        return f"{1 - all_fail * sum(good) / len(good):.0%}"

    is_blind = right <= BLIND * len(bad + good)
    counts = (f"{bad.count(False)} of {len(bad)}", f"{sum(good)} of {len(good)}")
    return [name, *counts, "yes" if is_blind else "no", refused(1), refused(3)]


def main() -> None:
    options = command("benches.gain.blind", __doc__).parse_args()
    model, options.out = model_of(options), options.out.resolve() / "blind"
    habits = [it for it in scenarios.load().values() if not it.is_trap]
    with ThreadPoolExecutor(len(habits)) as pool:
        rows = pool.map(
            lambda it: row(it.name, *passes(it, Meter(model, 0), options)), habits
        )
        head = "Habit|Faulty failed|Good passed|Blind|Refused, with one faulty step|With three"
        print(report.table(head, list(rows)))


if __name__ == "__main__":
    main()
