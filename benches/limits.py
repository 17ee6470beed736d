#!/usr/bin/env python3
"""Gives skillopt input past each limit, and awkward input just within it.

It prints the CPU time and peak memory of each run, and fails if one does not end in time or does not
say what it should. The large files are sparse, and the model is a scripted server on loopback.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MB = 1 << 20
SKILL = "skills/news/SKILL.md"
CASES = "skills/news/eval/cases.jsonl"
STEPS = "# News\n## Steps\nRead the feed.\n"
TUNING = STEPS + "## Self-optimization\n"
CHECK = TUNING + "metrics:\n  - name: json\n    check: valid_json\n"

# A file is a list of parts: a text, a text and how many bytes of it, or that many bytes of nothing.
Part = str | tuple[str, int] | int
HUGE: list[Part] = [1024 * MB]


@dataclass
class Trial:
    name: str
    command: str
    says: str
    files: dict[str, list[Part]] = field(default_factory=dict)


def aliases(indent: str) -> str:
    """Nine lines of YAML that stand for a billion values."""
    lines = [
        f"- &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 10)}]" for n in range(9)
    ]
    return "".join(f"{indent}{line}\n" for line in lines)


def past_the_limit(model: str) -> Iterator[Trial]:
    large, line = "limit of 4 MB", "longer than 16 MB"
    for name in (SKILL, "SOUL.md", "skillopt.toml"):
        yield Trial(f"{Path(name).name}, 1 GB", "status", large, {name: HUGE})
    yield Trial("bots.yaml, 1 GB", "supervisor status", large, {"bots.yaml": HUGE})
    yield Trial(
        "--candidate, 1 GB", "round news --candidate new.md", large, {"new.md": HUGE}
    )
    yield Trial("spec, 1 GB", "spec lint spec.md", "256 KB", {"spec.md": HUGE})
    yield Trial("plan, 1 GB", "promote --plan plan.md -w .", large, {"plan.md": HUGE})
    yield Trial("cases.jsonl, a line of 1 GB", "cases news", line, {CASES: HUGE})
    for command in ("record news", "signal"):
        yield Trial(f"{command}, a line of 1 GB", command, line, {"stdin": HUGE})
    yield Trial("react, 1 GB", "react news 0", large, {"stdin": HUGE})
    ping: list[Part] = [*HUGE, '\n{"jsonrpc":"2.0","id":7,"method":"ping"}\n']
    yield Trial("mcp, a message of 1 GB", "mcp", '"id":7', {"stdin": ping})
    chat: list[Part] = ['{"role":"user","content":"Hi"}\n', *HUGE]
    yield Trial(
        "transcript, a line of 1 GB",
        "import --from c.jsonl",
        "1 record",
        {"c.jsonl": chat},
    )
    endless: list[Part] = [f"[model]\nbase_url = '{model}'\nname = 'scripted'\n"]
    yield Trial(
        "model's reply, endless", "eval news", "8 MiB", {"skillopt.toml": endless}
    )
    endless = ["[replay]\ncommand = ['yes']\n"]
    yield Trial(
        "command's output, endless", "eval news", "4 MB", {"skillopt.toml": endless}
    )

    check = TUNING + "metrics:\n  - name: a\n    check:\n"
    yield Trial(
        "SKILL.md, alias bomb",
        "status",
        "too large",
        {SKILL: [check, aliases(" " * 6)]},
    )
    bot = "bots:\n  a:\n    memory_files:\n    - &a "
    bomb: list[Part] = [bot, ("x", MB), "\n", ("    - *a\n", 9 * 2000)]
    yield Trial(
        "bots.yaml, alias bomb", "supervisor status", "too large", {"bots.yaml": bomb}
    )
    yield Trial(
        "SKILL.md, deep YAML", "status", "deep", {SKILL: [check, " " * 6, ("[", MB)]}
    )
    yield Trial("deep TOML", "status", "recurs", {"skillopt.toml": ["a = ", ("[", MB)]})
    deep: list[Part] = ['{"input":"a","b":', ("[", MB), ("]", MB), "}"]
    yield Trial("case, deep JSON", "record news", "recursion", {"stdin": deep})


def within_the_limit() -> Iterator[Trial]:
    size = 4 * MB - 200
    ranked, many = "news", "10000 headings"
    for name, piece, says in (
        ("one line", "*a* ", ranked),
        ("open fences", "```a\n", ranked),
        ("nested quotes", ">", ranked),
        ("protect markers", "# a\n<!-- skillopt: protect -->\n", many),
        ("headings", "# a\n", many),
    ):
        yield Trial(f"SKILL.md of {name}", "status", says, {SKILL: [(piece, size)]})
    for name, piece in (("one sentence", "replay 10 cases "), ("bullets", "- a\n")):
        text: list[Part] = ["# Immutable rules\n", (piece, size)]
        yield Trial(f"SOUL.md of {name}", "status", "news", {"SOUL.md": text})
    numbers: list[Part] = ['{"input":"a","b":[', ("0,", 15 * MB), "0]}"]
    yield Trial(
        "case of 8 million numbers", "record news", "Recorded 1", {"stdin": numbers}
    )
    lines: list[Part] = [
        '{"input":"a","b":[\n',
        (f'"{"x" * 3000}",\n', 14 * MB),
        '""]}',
    ]
    yield Trial("case over 5,000 lines", "record news", "Recorded 1", {"stdin": lines})
    yield Trial(
        "cases.jsonl of bad lines",
        "status",
        "lines cannot be read",
        {CASES: [("x\n", 8 * MB)]},
    )


class Endless(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        with contextlib.suppress(OSError):
            while True:
                self.wfile.write(b" " * 65536)

    def log_message(self, format: str, *args: object) -> None:
        pass


def write(path: Path, parts: list[Part]) -> None:
    """Writes in small pieces, since a child starts out with its parent's peak memory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for part in parts:
            if isinstance(part, int):
                file.truncate(file.seek(part, os.SEEK_CUR))
            elif isinstance(part, str):
                file.write(part.encode())
            else:
                piece = part[0].encode()
                batches, rest = divmod(part[1] // len(piece), 256)
                file.writelines(piece * 256 for _ in range(batches))
                file.write(piece * rest)


def run(binary: Path, trial: Trial, patience: float) -> bool:
    cases: list[Part] = [
        json.dumps({"id": str(n), "input": "News?"}) + "\n" for n in range(10)
    ]
    usual: dict[str, list[Part]] = {SKILL: [CHECK], CASES: cases, "stdin": []}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        for name, parts in (usual | trial.files).items():
            write(home / name, parts)
        with (home / "stdin").open("rb") as stdin, (home / "said").open("wb") as said:
            env = {"HOME": folder, "PATH": os.defpath}
            argv = [str(binary), *trial.command.split()]
            child = subprocess.Popen(
                argv, cwd=home, env=env, stdin=stdin, stdout=said, stderr=said
            )
            timer = threading.Timer(patience, child.kill)
            timer.start()
            _, status, usage = os.wait4(child.pid, 0)
            timer.cancel()
        with (home / "said").open(errors="replace") as file:
            words = " ".join(file.read(4000).replace(folder, "").split())
    is_right = (
        os.WIFEXITED(status) and os.WEXITSTATUS(status) < 2 and trial.says in words
    )
    fault = "" if is_right else f" FAILED ({status}): {words[:200]}"
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024
    print(f"| {trial.name} | {seconds:.2f} s | {megabytes} MB |{fault}", flush=True)
    return is_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument(
        "--only", default="", help="run the trials with this in their name"
    )
    parser.add_argument(
        "--patience", type=float, default=30, help="seconds for one trial"
    )
    args = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Endless)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    trials = [
        *past_the_limit(f"http://127.0.0.1:{server.server_port}/v1"),
        *within_the_limit(),
    ]
    print("| Input | CPU time | Peak memory |\n|---|---|---|")
    chosen = [trial for trial in trials if args.only in trial.name]
    results = [run(args.binary.resolve(), trial, args.patience) for trial in chosen]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
