#!/usr/bin/env python3
"""Times `skillopt heartbeat` and `skillopt status` on a large workspace with nothing new.

The cases are generated, about 600 bytes each and spread over half a year. The home folder also
holds Claude Code transcripts, so that each beat has an import to find unchanged. Times include
starting the process, with the files in the page cache.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

SKILL = "# Steps\n\n" + "Read the sources, then answer in three short lines.\n" * 40


def write_skills(workspace: Path, skills: int, cases: int) -> None:
    start, each = datetime.now(UTC) - timedelta(days=180), cases // skills
    for number in range(skills):
        folder = workspace / "skills" / f"skill-{number}"
        records = workspace / ".skillopt/skills" / folder.name / "eval"
        folder.mkdir(parents=True)
        records.mkdir(parents=True)
        (folder / "SKILL.md").write_text(SKILL, encoding="utf-8")
        with (records / "cases.jsonl").open("w", encoding="utf-8") as file:
            for at in range(each):
                case = {
                    "id": f"case-{number}-{at}",
                    "timestamp": (start + timedelta(days=180 * at / each)).isoformat(),
                    "input": f"What happened in market {at} this week? " * 3,
                    "output": f"Prices in market {at} rose a little. " * 10,
                    "user_signal": "praise" if at % 9 == 0 else "satisfied",
                }
                file.write(json.dumps(case) + "\n")


def write_transcripts(workspace: Path, count: int) -> None:
    folder = workspace / "projects" / "-home"
    folder.mkdir(parents=True)
    for number in range(count):
        message = {"role": "user", "content": "Hello"}
        row = {"type": "user", "uuid": f"u{number}", "message": message}
        (folder / f"{number}.jsonl").write_text(json.dumps(row) + "\n", "utf-8")


def timed(binary: str, home: Path, *args: str) -> tuple[float, float]:
    """A command's wall time in milliseconds, and its peak memory in megabytes."""
    # Nothing listens there: the model is configured, and never called.
    model = {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1", "SKILLOPT_MODEL": "none"}
    start = time.perf_counter()
    child = subprocess.Popen(
        [binary, "-w", str(home / ".claude"), *args],
        env={"HOME": str(home), **model},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"error: skillopt {args[0]} failed")
    return 1000 * (time.perf_counter() - start), usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/skillopt")
    parser.add_argument("--skills", type=int, default=200)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--transcripts", type=int, default=1_000)
    options = parser.parse_args()
    binary = str(Path(options.binary).resolve())
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        write_skills(home / ".claude", options.skills, options.cases)
        write_transcripts(home / ".claude", options.transcripts)
        time.sleep(0.1)
        rows = {"first beat": [timed(binary, home, "heartbeat")]}
        for _ in range(3):
            timed(binary, home, "heartbeat", "--wait")
        rows["idle beat"] = [timed(binary, home, "heartbeat") for _ in range(40)]
        rows["status"] = [timed(binary, home, "status") for _ in range(40)]
    print("| Command | Median | Slowest | Memory |\n|---|--:|--:|--:|")
    for name, runs in rows.items():
        times, memory = zip(*runs, strict=True)
        median, most = statistics.median(times), max(times)
        print(f"| {name} | {median:.0f} ms | {most:.0f} ms | {max(memory):.0f} MB |")


if __name__ == "__main__":
    main()
