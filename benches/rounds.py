#!/usr/bin/env python3
"""Measures the work of `skillopt round` itself, as a skill's history grows.

Rounds are real, against a scripted model that answers at once, and one in five is kept. A long
history is made of renumbered copies of the first rounds. The figure is the process's own CPU time,
so it leaves out the model and the wait for the disk.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

REAL_ROUNDS = 10
SKILL = "# News\n\n## Steps\n\n" + "".join(f"- Do step {n}.\n" for n in range(40))
CONFIG = """[model]
base_url = "http://127.0.0.1:{port}/v1"
name = "scripted"
[budget]
tokens_per_day = 1000000000
calls_per_day = 1000000000
"""
SCORES = ["score", "score_1", "score_2", "score_3", "score_4"]


class Model(BaseHTTPRequestHandler):
    """Proposes `rule`, under which its answers are better if the rule `helps`."""

    rule, helps = "", False

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = json.dumps(request["messages"])
        schema = request.get("response_format", {}).get("json_schema", {}).get("name")
        edit = {
            "operation": "insert",
            "section": "Steps",
            "find": "",
            "text": self.rule,
        }
        score = 5 if "Rich." in text else 2
        replies: dict[str, Any] = {
            "proposal": {"diagnosis": "Thin.", "hypothesis": "A rule helps.", **edit},
            "reading": {"need": "Be full.", "about": "habit"},
            "check": {"fixed": "Rich.", "test": "contains", "value": "Rich."},
            "judgement": {"reason": "Scripted.", **dict.fromkeys(SCORES, score)},
        }
        answer = "Rich." if self.helps and self.rule in text else "Poor."
        content = json.dumps(replies[schema]) if schema else answer
        message = {"role": "assistant", "content": content}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: Any) -> None:
        pass


class Workspace:
    def __init__(self, binary: Path, root: Path, port: int) -> None:
        self.command, self.root = [str(binary), "--json", "-w", str(root)], root
        self.cases = self.rounds = 0
        (root / "skills/news").mkdir(parents=True)
        (root / "skills/news/SKILL.md").write_text(SKILL)
        (root / "SOUL.md").write_text("max_rounds_per_day: 1000\n")
        (root / "skillopt.toml").write_text(CONFIG.format(port=port))

    def record(self, count: int) -> None:
        lines = ""
        for at in range(self.cases, self.cases + count):
            case = {
                "input": f"What happened in market {at} this week? " * 3,
                "output": f"Prices in market {at} rose a little. " * 10,
                "user_signal": "negative" if at % 3 == 0 else "satisfied",
            }
            lines += json.dumps(case) + "\n"
        self.cases += count
        command = [*self.command, "record", "news"]
        subprocess.run(
            command, input=lines.encode(), env={}, check=True, capture_output=True
        )

    def round(self) -> tuple[float, float]:
        """Its CPU time in milliseconds, and its peak memory in megabytes."""
        self.record(5)
        self.rounds += 1
        Model.rule = f"Mind topic {self.rounds * 7919}."
        Model.helps = self.rounds % 5 == 0
        child = subprocess.Popen(
            [*self.command, "round", "news", "--seed", str(self.rounds)],
            env={},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert child.stdout
        report = json.loads(child.stdout.read())
        _, _, usage = os.wait4(child.pid, 0)
        if not report.get("replays"):
            raise SystemExit(f"error: a round replayed nothing: {report}")
        return 1000 * (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1024

    def grow(self, rounds: int) -> None:
        """Makes the journal as long as if there had been so many rounds."""
        journal = self.root / ".skillopt/skills/news/experiments/journal.jsonl"
        real, copies = journal.read_text(), rounds // REAL_ROUNDS
        with journal.open("w") as file:
            for copy in range(copies):
                is_last = copy == copies - 1
                text = real if is_last else real.replace("topic", f"theme {copy}")
                for entry in map(json.loads, text.splitlines()):
                    event = entry.get("then", entry)
                    if "round" in event:
                        event["round"] += copy * REAL_ROUNDS
                    file.write(json.dumps(entry) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/skillopt"))
    binary = parser.parse_args().binary.resolve()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("| Earlier rounds | Cases | Median of 10 | Memory | Without the cache |")
    print("|--:|--:|--:|--:|--:|")
    sizes = [(10, 200), (100, 200), (1_000, 200), (10_000, 200), (10_000, 4_800)]
    for rounds, cases in sizes:
        with tempfile.TemporaryDirectory() as folder:
            workspace = Workspace(binary, Path(folder), server.server_port)
            workspace.record(cases)
            for _ in range(REAL_ROUNDS):
                workspace.round()
            workspace.grow(rounds)
            cold, _ = workspace.round()
            times, memory = zip(*(workspace.round() for _ in range(10)), strict=True)
        warm = f"{statistics.median(times):.0f} ms | {max(memory):.0f} MB"
        print(f"| {rounds:,} | {cases:,} | {warm} | {cold:.0f} ms |", flush=True)


if __name__ == "__main__":
    main()
