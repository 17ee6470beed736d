"""An arm's figures over several scenarios, with 95% intervals."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from .results import Result

DRAWS = 2000
Interval = tuple[float, float, float]
# For each seed, the results of the arm, of no edit and of the true rule on one scenario.
Runs = list[tuple[Result, Result, Result]]


@dataclass(frozen=True)
class Means:
    """One scenario's. The first three are shares of requests, measured from no edit."""

    gain: float
    ceiling: float
    harm: float
    words: float
    tokens: float


def means(runs: Runs, rng: random.Random | None = None) -> Means:
    """With `rng`, on a resample of the seeds and the requests, the same for all three arms."""

    def places(count: int) -> list[int]:
        return rng.choices(range(count), k=count) if rng else list(range(count))

    tests, others = places(len(runs[0][0].hits)), places(len(runs[0][0].others))
    runs = [runs[at] for at in places(len(runs))]
    lost = [none.others[at] - it.others[at] for it, none, _ in runs for at in others]
    return Means(
        fmean(it.hits[at] - none.hits[at] for it, none, _ in runs for at in tests),
        fmean(rule.hits[at] - none.hits[at] for _, none, rule in runs for at in tests),
        fmean(lost) if lost else math.nan,
        fmean(it.words_added for it, _, _ in runs),
        fmean(it.spent.tokens for it, _, _ in runs),
    )


class Bootstrap:
    """Resamples scenarios, then seeds and requests. Where all agree, an interval has no width."""

    def __init__(self, scenarios: list[Runs]) -> None:
        rng = random.Random(0)
        self.seen = [means(runs) for runs in scenarios]
        self.draws = [
            [means(runs, rng) for runs in rng.choices(scenarios, k=len(scenarios))]
            for _ in range(DRAWS)
        ]

    def ratio(
        self, over: Callable[[Means], float], under: Callable[[Means], float]
    ) -> Interval | None:
        def value(sample: list[Means]) -> float:
            total = sum(map(under, sample))
            return sum(map(over, sample)) / total if total > 0 else math.nan

        if math.isnan(seen := value(self.seen)):
            return None
        values = sorted(it for it in map(value, self.draws) if not math.isnan(it))
        tail = len(values) // 40
        return seen, values[tail], values[-1 - tail]

    def mean(self, of: Callable[[Means], float]) -> Interval | None:
        return self.ratio(of, lambda _: 1)


def wilson(count: int, n: int) -> Interval:
    share, z = count / n, 1.96
    middle = (share + z * z / (2 * n)) / (1 + z * z / n)
    half = z * math.sqrt(share * (1 - share) / n + (z / 2 / n) ** 2) / (1 + z * z / n)
    return share, max(0.0, middle - half), min(1.0, middle + half)
