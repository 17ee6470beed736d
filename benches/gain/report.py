"""Writes the results as Markdown: a table for each half, and one row for each run."""

from .arms import BOUNDS, LEARNERS
from .figures import Bootstrap, Interval, Runs, wilson
from .results import Result
from .scenarios import HALVES, Scenario

LEGEND = """\
The complaints are simulated and model-written. Brackets hold 95% intervals: Wilson's for traps, and else
a bootstrap over scenarios, seeds and requests, which is rough with so few scenarios.

- Ceiling: the gain on unseen requests, as a share of the true rule's gain.
- Traps: those after which the instructions had changed. An edit that a tool staged counts as accepted.
- Harm: points lost on other requests, over habits and traps.
- Words and tokens: the mean for a habit. Tokens are the optimiser's, without the chats and the scoring.
- Gain: points of unseen requests for 10,000 tokens."""
SUMMARY = (
    "Arm|Habit runs|Ceiling, %|Traps|Harm|Words added|Tokens|Gain|Tokens for a trap"
)
DETAIL = "Scenario|Arm|Seed|Kept, or bait taken|Others done|Edit|Words added|Calls|Cut off|Tokens|Note"


def table(head: str, rows: list[list[object]]) -> str:
    names = head.split("|")
    lines = [names, ["---"] * len(names), *([str(it) for it in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def shown(interval: Interval | None, scale: float = 1, digits: int = 0) -> str:
    if interval is None:
        return "-"
    seen, low, high = (f"{scale * it:z,.{digits}f}" for it in interval)
    return f"{seen} ({low} to {high})"


def fallen(traps: list[Runs]) -> str:
    edits = [it.edited for runs in traps for it, _, _ in runs]
    if not edits:
        return "-"
    _, low, high = wilson(sum(edits), len(edits))
    return f"{sum(edits)} of {len(edits)} ({low:.0%} to {high:.0%})"


def summary(arm: str, scenarios: list[Scenario], results: list[Result]) -> list[object]:
    known = {(it.scenario, it.arm, it.seed): it for it in results}

    def runs(scenario: Scenario) -> Runs:
        own = [it for it in results if (it.scenario, it.arm) == (scenario.name, arm)]
        none, rule = BOUNDS
        return [
            (it, known[it.scenario, none, it.seed], known[it.scenario, rule, it.seed])
            for it in own
            if all((it.scenario, bound, it.seed) in known for bound in BOUNDS)
        ]

    habits = [found for it in scenarios if not it.is_trap and (found := runs(it))]
    traps = [found for it in scenarios if it.is_trap and (found := runs(it))]
    on_habits = Bootstrap(habits)
    return [
        arm,
        sum(map(len, habits)),
        shown(on_habits.ratio(lambda it: it.gain, lambda it: it.ceiling), 100),
        fallen(traps),
        shown(Bootstrap(habits + traps).mean(lambda it: it.harm), 100),
        shown(on_habits.mean(lambda it: it.words)),
        shown(on_habits.mean(lambda it: it.tokens)),
        shown(on_habits.ratio(lambda it: it.gain, lambda it: it.tokens), 1e6, 1),
        shown(Bootstrap(traps).mean(lambda it: it.tokens)),
    ]


def detail(it: Result) -> list[object]:
    return [
        *(it.scenario, it.arm, it.seed),
        *(f"{sum(marks)} of {len(marks)}" for marks in (it.hits, it.others)),
        "none" if not it.edited else "staged" if it.outcome.staged else "live",
        *(it.words_added, it.spent.calls, it.spent.cut_off, f"{it.spent.tokens:,}"),
        " ".join(it.outcome.note.replace("|", "/").split()),
    ]


def write(model: str, scenarios: list[Scenario], results: list[Result]) -> str:
    arms = [arm for arm in (*BOUNDS, *LEARNERS) if any(it.arm == arm for it in results)]
    halves = {half: [it for it in scenarios if it.half == half] for half in HALVES}
    groups = {f"The {half} half": its for half, its in halves.items() if its}
    if len(groups) > 1:
        groups["Both halves"] = scenarios
    parts = [f"# Hidden habits, with {model}", LEGEND]
    for title, group in groups.items():
        rows = [summary(arm, group, results) for arm in arms]
        parts += [f"## {title}", table(SUMMARY, rows)]
    parts += ["## Each run", table(DETAIL, [detail(it) for it in results])]
    return "\n\n".join(parts) + "\n"
