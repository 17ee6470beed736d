#!/usr/bin/env python3
"""Measures `record`, a heartbeat and `cases delete --all` at a usual size and at ten times that.

The cases are generated. A large one has 200 tool calls and about 120 KB; a small one has none.
Times are processor time, so that a busy disk or machine changes them little.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path


def case(number: int, calls: int) -> str:
    read = (
        {
            "name": "read",
            "arguments": {"path": f"src/{at}.txt"},
            "result": f"Line {number} " * 45,
        }
        for at in range(calls)
    )
    fields = {
        "id": f"case-{number}",
        "input": f"What changed in market {number} this week?",
        "output": "Prices rose a little.",
        "user_signal": "negative" if number % 9 == 0 else "satisfied",
        "tool_calls": list(read),
    }
    return json.dumps(fields) + "\n"


def measure(binary: str, home: Path, *args: str, lines: Iterable[str] = ()) -> str:
    """A command's processor time and peak memory."""
    with tempfile.TemporaryFile("w+", dir=home) as stdin:
        stdin.writelines(lines)
        stdin.seek(0)
        command = [binary, "-w", str(home / "agent"), *args]
        child = subprocess.Popen(
            command, env={"HOME": str(home)}, stdin=stdin, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"error: skillopt {args[0]} failed")
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss / 1024:.0f} MB"


def column(binary: str, scale: int) -> dict[str, str]:
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        for skill in ("large", "small"):
            (home / "agent/skills" / skill).mkdir(parents=True)
            (home / "agent/skills" / skill / "SKILL.md").write_text(
                "Be brief.\n", "utf-8"
            )
        large = (case(number, 200) for number in range(200 * scale))
        found["`record` of 200 large cases"] = measure(
            binary, home, "record", "large", lines=large
        )
        for _ in range(2):
            measure(binary, home, "heartbeat", "--wait")
        for number, beat in (
            (-1, "A beat after one more"),
            (-2, "A due beat after one more"),
        ):
            one = measure(binary, home, "record", "large", lines=[case(number, 200)])
            found.setdefault("`record` of one more", one)
            found[beat] = measure(binary, home, "heartbeat", "--wait")

        measure(
            binary,
            home,
            "record",
            "small",
            lines=(case(n, 0) for n in range(5_000 * scale)),
        )
        measure(binary, home, "cases", "delete", "large", "--all")
        found["`delete --all` of 5,000 small cases"] = measure(
            binary, home, "cases", "delete", "small", "--all"
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/skillopt")
    binary = str(Path(parser.parse_args().binary).resolve())
    usual, tenfold = column(binary, 1), column(binary, 10)
    print("| | At that size | At ten times that |\n|---|--:|--:|")
    for name, figures in usual.items():
        print(f"| {name} | {figures} | {tenfold[name]} |")


if __name__ == "__main__":
    main()
