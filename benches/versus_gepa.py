"""Optimises a one-line classifier prompt with skillopt and with GEPA, on one model and budget.

docs/comparison.md gives the method and the results. Every reply of the model is stored, and both
optimisers are seeded, so a second run passes through the stored replies and goes on from there.
"""

from __future__ import annotations

import argparse
import hashlib
import importlib
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import threading
import tomllib
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# GEPA scores each accepted prompt on all its validation rows, the last of the training rows.
VALIDATION_ROWS = 20
ANSWER_TOKENS = 8
PROPOSAL_TOKENS = 512


@dataclass(frozen=True)
class Task:
    start: str
    labels: tuple[str, ...]

    def label_in(self, answer: str) -> str:
        """The one label that an answer names. Naming none or several gives ""."""
        words = set(re.findall(r"[a-z]+", answer.lower()))
        named = [label for label in self.labels if label.lower() in words]
        return named[0] if len(named) == 1 else ""


TASKS = {
    "trec": Task(
        "Classify the question by the type of answer it asks for: "
        "Description, Entity, Expression, Human, Location or Number.",
        ("Description", "Entity", "Expression", "Human", "Location", "Number"),
    ),
    "subj": Task(
        "Classify the sentence as subjective or objective.", ("subjective", "objective")
    ),
}


@dataclass
class Model:
    """An OpenAI-compatible server, with its replies stored on disk."""

    url: str
    name: str
    store: Path

    def complete(self, request: Json) -> Json:
        body = json.dumps({**request, "model": self.name}, sort_keys=True).encode()
        file = self.store / f"{hashlib.sha256(body).hexdigest()[:24]}.json"
        if not file.exists():
            headers = {"Content-Type": "application/json"}
            if key := os.environ.get("BENCH_API_KEY"):
                headers["Authorization"] = f"Bearer {key}"
            call = urllib.request.Request(
                f"{self.url.rstrip('/')}/chat/completions", body, headers
            )
            with urllib.request.urlopen(call, timeout=900) as response:
                reply = json.load(response)
            if not reply.get("choices"):
                raise OSError(f"{self.url} gave no answer: {reply}")
            partial = file.with_suffix(f".{os.getpid()}")
            partial.write_text(
                json.dumps({"request": request, "reply": reply}), encoding="utf-8"
            )
            partial.replace(file)
        stored: Json = json.loads(file.read_text(encoding="utf-8"))["reply"]
        return stored


def text_of(reply: Json) -> str:
    return str(reply["choices"][0]["message"]["content"] or "")


@dataclass
class Meter:
    """One optimiser's only way to the model. A stored reply counts like a new one."""

    model: Model
    replays: int = 0
    proposals: int = 0
    proposals_cut_off: int = 0
    tokens: int = 0

    def answer(self, messages: Sequence[Json]) -> Json:
        messages = [
            {"role": m["role"], "content": m["content"].strip()} for m in messages
        ]
        self.replays += 1
        return self.call(
            {"messages": messages, "temperature": 0, "max_tokens": ANSWER_TOKENS}
        )

    def propose(self, request: Json) -> Json:
        reply = self.call({**request, "max_tokens": PROPOSAL_TOKENS})
        self.proposals += 1
        self.proposals_cut_off += reply["choices"][0].get("finish_reason") == "length"
        return reply

    def call(self, request: Json) -> Json:
        reply = self.model.complete(request)
        self.tokens += (reply.get("usage") or {}).get("total_tokens", 0)
        return reply


@dataclass
class Trial:
    """What both optimisers are given."""

    name: str
    rows: list[Json]
    budget: int
    seed: int
    meter: Meter
    steps: list[str] = field(default_factory=list)


def run_gepa(trial: Trial) -> str:
    gepa = importlib.import_module("gepa")
    adapter = importlib.import_module("gepa.adapters.default_adapter.default_adapter")
    task, meter = TASKS[trial.name], trial.meter
    rows = [
        {"input": row["input"], "answer": row["expected"], "additional_context": {}}
        for row in trial.rows
    ]
    # GEPA's own evaluator words the feedback. It sees only the label, so the rule is the same.
    evaluate = adapter.ContainsAnswerEvaluator()

    def reflect(prompt: str) -> str:
        messages = [{"role": "user", "content": prompt}]
        seed = 1000 * trial.seed + meter.proposals
        return text_of(meter.propose({"messages": messages, "seed": seed}))

    with redirect_stdout(sys.stderr):
        result = gepa.optimize(
            seed_candidate={"system_prompt": task.start},
            trainset=rows[:-VALIDATION_ROWS],
            valset=rows[-VALIDATION_ROWS:],
            task_lm=lambda messages: text_of(meter.answer(messages)),
            evaluator=lambda row, answer: evaluate(row, task.label_in(answer)),
            reflection_lm=reflect,
            max_metric_calls=trial.budget,
            seed=trial.seed,
        )
    trial.steps.append(
        f"Validation scores of its candidates: {result.val_aggregate_scores}"
    )
    return str(result.best_candidate["system_prompt"])


@contextmanager
def serve(meter: Meter) -> Iterator[str]:
    """Offers the meter as a server on loopback, with the models `actor` and `proposer`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if request["model"] == "actor":
                reply = meter.answer(request["messages"])
                # To skillopt a cut-off or empty answer is a failure. Here it is scored, as GEPA's is.
                message = {
                    "role": "assistant",
                    "content": text_of(reply).strip() or "-",
                }
                reply["choices"] = [
                    {"index": 0, "message": message, "finish_reason": "stop"}
                ]
            else:
                reply = meter.propose(request)
            body = json.dumps(reply).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


CONFIG = """\
[model]
base_url = "{url}"
name = "proposer"
compact = true
concurrency = 1
timeout_secs = 900

[model.actor]
name = "actor"

# The proposer's calls come out of the same allowance as the replays.
[budget]
calls_per_round = {budget}
calls_per_day = {budget}

[[skills.{name}.metrics]]
name = "right-label"
weight = 1.0
command = {scorer}
"""


def run_skillopt(trial: Trial, binary: str) -> str:
    with tempfile.TemporaryDirectory() as folder, serve(trial.meter) as url:
        workspace = Path(folder, "workspace")
        skill = workspace / "skills" / trial.name / "SKILL.md"
        skill.parent.mkdir(parents=True)
        skill.write_text(TASKS[trial.name].start + "\n", encoding="utf-8")
        scorer = json.dumps([sys.executable, str(Path(__file__).resolve()), "score"])
        config = CONFIG.format(
            url=url, budget=trial.budget, name=trial.name, scorer=scorer
        )
        (workspace / "skillopt.toml").write_text(config, encoding="utf-8")

        def skillopt(*args: str, stdin: str = "") -> Json:
            done = subprocess.run(
                [binary, "--workspace", str(workspace), "--json", *args],
                input=stdin,
                stdout=subprocess.PIPE,
                encoding="utf-8",
                env={"HOME": folder, "PATH": os.environ["PATH"]},
                check=False,
            )
            if not done.stdout.strip() or (done.returncode != 0 and args[0] != "round"):
                sys.exit(f"skillopt {args[0]} failed: {done.stdout}")
            report: Json = json.loads(done.stdout)
            return report

        cases = (
            {**row, "skill": trial.name, "id": f"row-{n}"}
            for n, row in enumerate(trial.rows)
        )
        skillopt("record", stdin="".join(json.dumps(case) + "\n" for case in cases))
        # The calls run out, or else the default limit of three rounds a day ends this.
        for number in range(3):
            report = skillopt(
                "round", trial.name, "--seed", str(1000 * trial.seed + number)
            )
            if "summary" not in report:
                sys.exit(f"skillopt round failed: {report}")
            trial.steps.append(report["summary"])
            if report["reason"] == "budget":
                break
        return skill.read_text(encoding="utf-8")


def score_for_skillopt() -> None:
    """The metric command."""
    given = json.load(sys.stdin)
    right = TASKS[given["skill"]].label_in(given["output"]) == given["case"]["expected"]
    print(
        json.dumps(
            {"score": int(right), "reason": "Correct." if right else "Incorrect."}
        )
    )


def test(model: Model, task: Task, prompt: str, rows: Sequence[Json]) -> list[str]:
    """The label that the prompt gets for each row."""

    def label(row: Json) -> str:
        messages = [
            {"role": "system", "content": prompt},
            {"role": "user", "content": row["input"]},
        ]
        return task.label_in(text_of(Meter(model).answer(messages)))

    return [label(row) for row in rows]


def wilson(right: Sequence[bool]) -> tuple[float, float, float]:
    """A share and the ends of its 95% interval."""
    n, share, z = len(right), sum(right) / len(right), 1.96
    middle = (share + z * z / (2 * n)) / (1 + z * z / n)
    half = (
        z * math.sqrt(share * (1 - share) / n + z * z / (4 * n * n)) / (1 + z * z / n)
    )
    return share, max(0.0, middle - half), min(1.0, middle + half)


def paired(first: Sequence[bool], second: Sequence[bool]) -> str:
    """First minus second on the same rows, with Agresti and Min's 95% interval."""
    wins = sum(a and not b for a, b in zip(first, second, strict=True))
    losses = sum(b and not a for a, b in zip(first, second, strict=True))
    if wins + losses == 0:
        return "0; the same rows are right"
    n = len(first) + 2
    middle = (wins - losses) / n
    half = 1.96 * math.sqrt((wins + losses + 1 - n * middle**2) / n**2)
    return (
        f"{100 * (wins - losses) / len(first):+.0f} "
        f"({100 * (middle - half):+.0f} to {100 * (middle + half):+.0f}); "
        f"{wins} rows won, {losses} lost"
    )


def read_rows(checkout: Path, name: str, part: str) -> list[Json]:
    """The `train` or `test` rows of a task, from a checkout of EvoPrompt."""
    chosen = tomllib.loads(
        Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    )
    file = checkout / "data" / "cls" / name / "seed5" / "dev_500.txt"
    lines = file.read_text(encoding="utf-8-sig").split("\n")
    try:
        pairs = [lines[number - 1].rsplit("\t", 1) for number in chosen[name][part]]
        return [
            {"input": text.strip(), "expected": TASKS[name].labels[int(n)]}
            for text, n in pairs
        ]
    except (IndexError, ValueError):
        sys.exit(
            f"error: {file} is not 500 lines of text, tab and label. Check it out afresh."
        )


def compare(name: str, model: Model, options: argparse.Namespace) -> None:
    task = TASKS[name]
    train, held_out = (
        read_rows(options.data, name, part) for part in ("train", "test")
    )
    optimisers: dict[str, Callable[[Trial], str]] = {
        "start": lambda _: task.start,
        "gepa": run_gepa,
        "skillopt": lambda trial: run_skillopt(trial, options.skillopt),
    }
    marks: dict[str, list[bool]] = {}
    for arm in options.arms:
        trial = Trial(name, train, options.budget, options.seed, Meter(model))
        prompt, meter = optimisers[arm](trial).strip(), trial.meter
        print(f"\n## {name}: {arm}\n\n~~~\n{prompt}\n~~~\n")
        print(
            f"- {meter.replays} replays, {meter.proposals} proposer calls "
            f"({meter.proposals_cut_off} cut off), {meter.tokens} tokens"
        )
        print("".join(f"- {step}\n" for step in trial.steps), end="", flush=True)
        if options.no_test:
            continue
        labels = test(model, task, prompt, held_out)
        marks[arm] = [
            got == row["expected"] for got, row in zip(labels, held_out, strict=True)
        ]
        print("- Right: {:.0%} ({:.0%} to {:.0%})".format(*wilson(marks[arm])))
        print(
            "- Labels given:",
            {label or "none": labels.count(label) for label in sorted({*labels})},
        )
        for other in list(marks)[:-1]:
            print(
                f"- Points over {other}: {paired(marks[arm], marks[other])}", flush=True
            )


def main() -> None:
    if sys.argv[1:] == ["score"]:
        return score_for_skillopt()
    arms = ["start", "gepa", "skillopt"]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--url",
        required=True,
        help="an OpenAI-compatible base URL; a key goes in BENCH_API_KEY",
    )
    add("--model", required=True, help="the model's name on that server")
    add(
        "--data",
        required=True,
        type=Path,
        help="a checkout of github.com/beeevita/EvoPrompt",
    )
    add(
        "--store",
        type=Path,
        default=Path("target/versus-gepa"),
        help="where replies are kept",
    )
    add("--skillopt", default="skillopt", help="the binary")
    add("--budget", type=int, default=100, help="replays per optimiser and task")
    add("--seed", type=int, default=0)
    add("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    add("--arms", nargs="+", choices=arms, default=arms)
    add("--no-test", action="store_true", help="optimise only, and score no test row")
    options = parser.parse_args()
    try:
        options.store.mkdir(parents=True, exist_ok=True)
        for name in options.tasks:
            compare(name, Model(options.url, options.model, options.store), options)
    except (OSError, ModuleNotFoundError) as error:
        sys.exit(
            f"error: {error}\nThe replies so far are stored: fix this and run it again."
        )


if __name__ == "__main__":
    main()
