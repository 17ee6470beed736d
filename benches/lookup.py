#!/usr/bin/env python3
"""Times a lookup among many lessons, in the worst case for the index.

All lessons are generated, with one category and one error type, so that none can be ruled out
before its similarity is estimated. Each query is a stored failure under other names and numbers,
and must find it. The time is that of opening the store and searching it, in a new process, with
the file in the page cache.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

VOCABULARY = """invalid missing unknown negative empty closed expired duplicate locked stale
order user token price stock date column header payload queue cache file port amount row
for in of with after before from must cannot be is has no not too long large found"""
WORDS = VOCABULARY.split()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/skillopt"))
    parser.add_argument("--lessons", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=100)
    args = parser.parse_args()
    rng = random.Random(0)
    messages = [
        " ".join(rng.choices(WORDS, k=rng.randint(4, 12))) for _ in range(args.lessons)
    ]
    lessons = [
        {
            "error_signature": {"error_type": "ValueError", "keyword": f"{text} 'a' 1"},
            "solution": f"Fix it: {text}. " * 4,
            "status": rng.choice(["active", "probation"]),
        }
        for text in messages
    ]
    with tempfile.TemporaryDirectory() as folder:

        def run(command: str, stdin: str) -> bytes:
            argv = [args.binary.resolve(), "--json", "lessons", command]
            return subprocess.check_output(argv, cwd=folder, input=stdin.encode())

        run("import", "\n".join(map(json.dumps, lessons)))
        lookups, commands, found = [], [], 0
        for text in rng.sample(messages, args.queries):
            start = time.perf_counter()
            result = json.loads(run("match", f"E   ValueError: {text} 'sku-7' 250\n"))
            commands.append((time.perf_counter() - start) * 1e3)
            lookups.append(result["lookup_ms"])
            found += text in result["matches"][0]["lesson"]["solution"]
    print(
        f"{args.lessons} lessons; {found} of {args.queries} queries found theirs first"
    )
    for label, times in (("lookup", lookups), ("whole command", commands)):
        print(
            f"{label}: median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms"
        )


if __name__ == "__main__":
    main()
