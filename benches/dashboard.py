#!/usr/bin/env python3
"""Times every page of `skillopt dashboard` on a large generated workspace.

The rounds are real: each tests a candidate through a scripted replay command, and one in three
wins. One busy skill has half of all rounds and as many cases as retention allows; the others share
the rest. A case is about 2 KB. Each page is asked for once, so no figure comes from a second look.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

BUSY = "skill-0"
MOST_CASES = 5_000
FIRST_CASES = 12
VOCABULARY = "report figure source value error build cache market price 数据 新闻"
WORDS = VOCABULARY.split()
SIGNALS = ["praise", "satisfied", "satisfied", "follow_up_question", "negative", None]
SKILL = """# Steps

{steps}
- Follow plan {plan}.

## Self-optimization

metrics:
  - name: passes
    check: {{ regex: PASS }}
"""
REPLAY = 'grep -qFf winner "$SKILLOPT_SKILL_DIR/SKILL.md" && echo PASS; cat answer'


class Workspace:
    def __init__(self, binary: Path, root: Path) -> None:
        self.command = [str(binary), "--json", "-w", str(root)]
        self.root, self.rng = root, random.Random(0)
        self.env = {"HOME": str(root), "PATH": os.environ["PATH"]}

    def run(self, *args: str, stdin: str = "") -> str:
        command = [*self.command, *args]
        done = subprocess.run(
            command, input=stdin.encode(), env=self.env, capture_output=True, check=True
        )
        return done.stdout.decode()

    def words(self, count: int) -> str:
        return " ".join(self.rng.choices(WORDS, k=count))

    def record(self, skill: str, count: int) -> None:
        def case() -> str:
            at = datetime.now(UTC) - timedelta(days=60 * self.rng.random())
            call = {"name": "search", "arguments": {}, "result": self.words(120)}
            fields = {
                "timestamp": at.isoformat(),
                "input": self.words(20),
                "output": self.words(130),
                "tool_calls": [call],
                "user_signal": self.rng.choice(SIGNALS),
                "user_followup": self.words(12),
            }
            return json.dumps(fields, ensure_ascii=False) + "\n"

        self.run("record", skill, stdin="".join(case() for _ in range(count)))

    def add(self, skill: str, cases: int, rounds: int) -> None:
        steps = "- Read the sources, then answer in three short lines.\n" * 60
        folder, candidate = self.root / "skills" / skill, self.root / "candidate.md"
        folder.mkdir(parents=True)
        (folder / "SKILL.md").write_text(SKILL.format(steps=steps, plan=0))
        self.record(skill, FIRST_CASES)
        winner = 0
        for plan in range(1, rounds + 1):
            winner = plan if plan % 3 == 1 else winner
            (self.root / "winner").write_text(f"plan {winner}.\n")
            candidate.write_text(SKILL.format(steps=steps, plan=plan))
            report = json.loads(self.run("round", skill, "--candidate", str(candidate)))
            if report["outcome"] != ("kept" if winner == plan else "rolled_back"):
                sys.exit(f"round {plan} of {skill} went wrong: {report['summary']}")
        self.record(skill, cases - FIRST_CASES)

    def generate(self, cases: Counter[str], rounds: Counter[str]) -> None:
        self.root.mkdir(parents=True)
        (self.root / "SOUL.md").write_text("At most 100000 rounds per day.\n")
        replay = json.dumps(["sh", "-c", REPLAY])
        (self.root / "skillopt.toml").write_text(f"[replay]\ncommand = {replay}\n")
        (self.root / "answer").write_text(self.words(130))
        for skill in cases:
            self.add(skill, cases[skill], rounds[skill])


def shares(total: int, busy: int, skills: int) -> Counter[str]:
    rest = (f"skill-{1 + at % (skills - 1)}" for at in range(total - busy))
    return Counter({BUSY: busy}) + Counter(rest)


def measure(workspace: Workspace, skills: list[str], rounds: Counter[str]) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    began = time.perf_counter()
    command = [*workspace.command, "dashboard"]
    with subprocess.Popen(command, env=workspace.env, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            base, token = json.loads(server.stdout.readline())["url"].split("/?")
            print(f"Launch: {time.perf_counter() - began:.2f} s\n")
            print("| Page | Requests | Median, ms | Slowest, ms |\n|---|---|---|---|")

            def row(name: str, paths: list[str]) -> None:
                times = []
                for path in paths:
                    start = time.perf_counter()
                    opener.open(f"{base}{path}?{token}").read()
                    times.append(1000 * (time.perf_counter() - start))
                figures = f"{statistics.median(times):.0f} | {max(times):.0f}"
                print(f"| {name} | {len(times)} | {figures} |", flush=True)

            row("Overview", ["/"] * 10)
            for label, names in [("", skills[1:]), (", busy skill", [BUSY])]:
                row(f"Skill{label}", [f"/skills/{name}" for name in names])
                row(f"Cases{label}", [f"/skills/{name}/cases" for name in names])
                each = [(s, n + 1) for s in names for n in range(rounds[s])]
                row(f"Round{label}", [f"/skills/{s}/rounds/{n}" for s, n in each])
            row("Bots and Spec runs, with none", ["/bots", "/specs"])
            for skill in skills[1:6]:
                workspace.record(skill, 1)
            row("Overview, after new cases in 5 skills", ["/"])
            workspace.record(BUSY, 1)
            row("Skill, busy skill after a new case", [f"/skills/{BUSY}"])
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=Path("target/release/skillopt"))
    parser.add_argument("--scratch", type=Path, default=Path("target/dashboard-bench"))
    parser.add_argument("--skills", type=int, default=200)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=1_000)
    parser.add_argument(
        "--keep", action="store_true", help="keep the workspace for the next run"
    )
    options = parser.parse_args()
    if not options.binary.is_file():
        sys.exit(f"{options.binary} is missing: run `cargo build --release`")
    size = f"{options.skills}-{options.cases}-{options.rounds}"
    root = options.scratch.resolve() / size
    workspace = Workspace(options.binary.resolve(), root)
    cases = shares(options.cases, min(MOST_CASES, options.cases // 2), options.skills)
    rounds = shares(options.rounds, options.rounds // 2, options.skills)
    if not (root / "complete").exists():
        shutil.rmtree(root, ignore_errors=True)
        workspace.generate(cases, rounds)
        (root / "complete").touch()
    measure(workspace, list(cases), rounds)
    began = time.perf_counter()
    workspace.run("report", "--output", str(root / "report.html"))
    megabytes = (root / "report.html").stat().st_size / 1e6
    print(f"\nReport: {time.perf_counter() - began:.1f} s, {megabytes:.1f} MB")
    if not options.keep:
        shutil.rmtree(root)


if __name__ == "__main__":
    main()
