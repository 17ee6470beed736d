#!/usr/bin/env python3
"""Times every page of `skillopt dashboard` on a large generated workspace.

The rounds are real: each tests a candidate through a scripted replay command, and one in three
wins. One busy skill has half of all rounds and as many cases as retention allows; the others share
the rest. A case is about 2 KB. Each bot has adopted a plan from a scripted model and has chatted
since. Each spec run is real too: a scripted coding agent passes at the second try, if at all.
Each page is asked for once, but for the three lists.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import threading
import time
import urllib.request
from collections import Counter
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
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
CHATS_A_BOT = 100
SPEC = """# Spec: Part {number}
## Requirements
- Write part {number}
## Acceptance criteria
- `part-{number}` holds `good`
## Constraints
- Leave the other parts alone
## Deliverables
- part-{number}
"""
PROJECT = """agent: {executor_cli: sh agent.sh}
verifier: {test_cmd: sh check.sh}
"""
AGENT = """part=part-$(cat ../number)
if grep -q '## Repair' && [ ! -e ../stuck ]; then echo good > $part; else echo bad > $part; fi
echo "LESSON: Write good into $part."
"""
CHECK = """grep -q good workspace/part-$(cat number) || { echo 'ValueError: a bad part'; exit 1; }
"""


class Coach(BaseHTTPRequestHandler):
    """The Supervisor's scripted model. It draws one working method from two turns."""

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        question = asked["response_format"]["json_schema"]["name"]
        need = (
            "Search every file first."
            if "Rename" in asked["messages"][-1]["content"]
            else ""
        )
        replies: dict[str, object] = {
            "reading": {
                "about": "habit",
                "need": need,
                "file": "AGENTS.md",
            },
            "support": {"holds": "yes", "scene": "Renaming", "line": "none"},
        }
        found = json.dumps(replies.get(question, {"findings": []}))
        message = {"role": "assistant", "content": found}
        reply = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Workspace:
    def __init__(self, binary: Path, root: Path) -> None:
        self.command = [str(binary), "--json"]
        self.root, self.rng = root, random.Random(0)
        self.coach, self.project = root / "supervisor", root / "project"
        self.places = ["--bots", str(self.coach), "--specs", str(self.project)]
        self.env = {"HOME": str(root), "PATH": os.environ["PATH"]}

    def run(self, *args: str, stdin: str = "") -> str:
        command = [*self.command, *args]
        done = subprocess.run(
            command,
            input=stdin.encode(),
            cwd=self.root,
            env=self.env,
            capture_output=True,
            check=False,
        )
        if done.returncode != 0:
            sys.exit(f"skillopt {' '.join(args)}: {done.stderr.decode()}")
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
        (self.root / "SOUL.md").write_text("max_rounds_per_day: 100000\n")
        replay = json.dumps(["sh", "-c", REPLAY])
        (self.root / "skillopt.toml").write_text(f"[replay]\ncommand = {replay}\n")
        (self.root / "answer").write_text(self.words(130))
        for skill in cases:
            self.add(skill, cases[skill], rounds[skill])

    def chat(self, bot: str, numbers: range, days: int) -> None:
        at = (datetime.now(UTC) + timedelta(days=days)).isoformat()
        for number in numbers:
            reaction = "Thanks!" if number % 3 else "No, that is wrong."
            said = [f"Rename {self.words(20)}", self.words(130), reaction]
            lines = [{"_type": "metadata", "key": f"cli:{number}"}] + [
                {"role": role, "content": text, "timestamp": at}
                for role, text in zip(["user", "assistant", "user"], said, strict=True)
            ]
            text = "".join(json.dumps(line) + "\n" for line in lines)
            write(self.root / "bots" / bot / f"sessions/cli_{number}.jsonl", text)

    def add_bots(self, bots: list[str]) -> None:
        entries = "".join(f"  {bot}: {{workspace: ../bots/{bot}}}\n" for bot in bots)
        write(self.coach / "bots.yaml", f"bots:\n{entries}")
        there = ["--dir", str(self.coach)]
        with ThreadingHTTPServer(("127.0.0.1", 0), Coach) as model:
            threading.Thread(target=model.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{model.server_port}/v1"
            config = f"[model]\nbase_url = '{url}'\nname = 'scripted'\n"
            write(self.coach / "skillopt.toml", config)
            for bot in bots:
                write(self.root / "bots" / bot / "AGENTS.md", "Be accurate.\n")
                self.chat(bot, range(10), days=-1)
                self.run("supervisor", "plan", bot, *there)
                self.run("promote", bot, "--accept", "exp-001", *there)
                self.chat(bot, range(10, CHATS_A_BOT), days=1)
            self.run("supervisor", "run", "--once", *there)
            model.shutdown()

    def add_runs(self, runs: int) -> None:
        files = {"config.yaml": PROJECT, "agent.sh": AGENT, "check.sh": CHECK}
        for name, text in (files | {"workspace/README": ""}).items():
            write(self.project / name, text)
        for number in range(1, runs + 1):
            spec, is_stuck = f"specs/part-{number}.md", number == runs
            write(self.project / spec, SPEC.format(number=number))
            write(self.project / "number", str(number))
            if is_stuck:
                write(self.project / "stuck", "")
            done = subprocess.run(
                [*self.command, "spec", "run", spec],
                cwd=self.project,
                env=self.env,
                capture_output=True,
                check=False,
            )
            ended = json.loads(done.stdout).get("status")
            if ended != ("paused" if is_stuck else "done"):
                sys.exit(f"spec run {number} went wrong: {done.stderr.decode()}")


def shares(total: int, busy: int, skills: int) -> Counter[str]:
    rest = (f"skill-{1 + at % (skills - 1)}" for at in range(total - busy))
    return Counter({BUSY: busy}) + Counter(rest)


def measure(
    workspace: Workspace,
    skills: list[str],
    rounds: Counter[str],
    bots: list[str],
    runs: int,
) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    began = time.perf_counter()
    command = [*workspace.command, "dashboard", *workspace.places]
    with subprocess.Popen(
        command, cwd=workspace.root, env=workspace.env, stdout=subprocess.PIPE
    ) as server:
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
            row("Bots", ["/bots"] * 10)
            row("Bot", [f"/bots/{bot}" for bot in bots])
            row("Spec runs", ["/specs"] * 10)
            row("Spec run", [f"/specs/{n}-part-{n}" for n in range(1, runs + 1)])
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
    parser.add_argument("--bots", type=int, default=20)
    parser.add_argument("--spec-runs", type=int, default=200)
    parser.add_argument(
        "--keep", action="store_true", help="keep the workspace for the next run"
    )
    options = parser.parse_args()
    if not options.binary.is_file():
        sys.exit(f"{options.binary} is missing: run `cargo build --release`")
    size = f"{options.skills}-{options.cases}-{options.rounds}-{options.bots}-{options.spec_runs}"
    root = options.scratch.resolve() / size
    workspace = Workspace(options.binary.resolve(), root)
    cases = shares(options.cases, min(MOST_CASES, options.cases // 2), options.skills)
    rounds = shares(options.rounds, options.rounds // 2, options.skills)
    bots = [f"bot-{number}" for number in range(options.bots)]
    if not (root / "complete").exists():
        shutil.rmtree(root, ignore_errors=True)
        workspace.generate(cases, rounds)
        workspace.add_bots(bots)
        workspace.add_runs(options.spec_runs)
        (root / "complete").touch()
    measure(workspace, list(cases), rounds, bots, options.spec_runs)
    began = time.perf_counter()
    workspace.run("report", "--output", str(root / "report.html"), *workspace.places)
    megabytes = (root / "report.html").stat().st_size / 1e6
    print(f"\nReport: {time.perf_counter() - began:.1f} s, {megabytes:.1f} MB")
    if not options.keep:
        shutil.rmtree(root)


if __name__ == "__main__":
    main()
