"""The command: python3 -m benches.gain --url URL --model NAME --sleep CHECKOUT"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from . import __doc__ as about
from . import arms, report, results, scenarios, with_gepa
from .options import command, model_of

EPILOG = """The peers need `pip install gepa==0.1.4 openai`. Replies are stored by the model's name, so a
stopped run goes on where it was, and a repeat calls no model."""


def parse(names: list[str]) -> argparse.Namespace:
    parser = command("benches.gain", about)
    parser.epilog, add = EPILOG, parser.add_argument
    add("--sleep", type=Path, help="a checkout of github.com/microsoft/SkillOpt")
    add(
        "--arms",
        nargs="*",
        choices=list(arms.LEARNERS),
        default=list(arms.LEARNERS),
        help="those to run besides no edit and the true rule, which may be none",
    )
    add("--half", choices=scenarios.HALVES)
    add("--only", nargs="+", choices=names, default=names, help="habits and traps")
    counts = range(1, len(scenarios.SEEDS) + 1)
    add("--seeds", type=int, choices=counts, default=1, help="so many of the fixed")
    add("--jobs", type=int, default=1, help="runs at once, for a server that batches")
    add("--gepa-calls", type=int, metavar="N", default=with_gepa.METRIC_CALLS)
    options = parser.parse_args()

    for arm, package in (("gepa", "gepa"), ("sleep", "openai")):
        if arm in options.arms and not find_spec(package):
            parser.error(f"the arm {arm} needs `pip install {package}`")
    has_sleep = options.sleep and (options.sleep / "skillopt_sleep").is_dir()
    if "sleep" in options.arms and not has_sleep:
        parser.error("the arm sleep needs --sleep, with a checkout of SkillOpt")
    return options


def main() -> None:
    known = scenarios.load()
    options = parse(list(known))
    chosen = [
        it
        for it in known.values()
        if it.name in options.only and options.half in (None, it.half)
    ]
    if not chosen:
        sys.exit("error: none of --only is in that half")
    model = model_of(options)
    file, seeds = options.out / "results.jsonl", scenarios.SEEDS[: options.seeds]
    try:
        with ProcessPoolExecutor(options.jobs) as pool:
            for names in (arms.BOUNDS, options.arms):
                runs = [
                    pool.submit(arms.run, scenario, arm, seed, model, options)
                    for seed, arm, scenario in product(seeds, names, chosen)
                ]
                for run in as_completed(runs):
                    results.append(file, run.result())
                    print(*report.detail(run.result()), sep=" | ", file=sys.stderr)
    except (OSError, KeyboardInterrupt) as error:
        cause = str(error) or "interrupted"
        sys.exit(f"error: {cause}\nThe replies so far are stored: run it again.")
    text = report.write(
        options.model, list(known.values()), results.read(file, model.name)
    )
    (options.out / "report.md").write_text(text, encoding="utf-8")
    print(text, end="")


if __name__ == "__main__":
    main()
