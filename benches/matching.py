#!/usr/bin/env python3
"""Measures how well failures are matched to lessons.

Each fault in faults/ is planted in three tiny projects with other names, paths and numbers, and
its test tool is really run. Outputs are kept in the scratch folder, so the tools run once.

Two failures of one fault should match, and two of different faults should not. Only failures of
one language are paired, since others never match. A pair is hard if its faults have the same
symptom. Each language's faults are sorted by a hash of their name and dealt in turn to the halves
`tune` and `test`; the normaliser is tuned on the outputs of `tune` alone.

Needs pytest, cargo and go on PATH, and a node_modules folder with jest and vitest.
"""

import argparse
import hashlib
import itertools
import json
import os
import shutil
import subprocess
import textwrap
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

THRESHOLD = 0.78
FAULTS = Path(__file__).parent / "faults"
KEYS = ["m", "f", "v", "k", "T", "w", "pkg", "a", "b"]
VARIANTS = [
    ["stock", "deduct", "items", "quantity", "Shelf", "widget", "os", "12", "5"],
    ["billing", "net_total", "inv", "amount", "Invoice", "oslo", "sort", "40", "3"],
    ["auth", "loadProfile", "session", "user_id", "Account", "guest", "io", "27", "8"],
]
PYTEST_STYLES = [[], ["-q"], ["--tb=short"]]


@dataclass(frozen=True)
class Fault:
    language: str
    name: str
    symptom: str
    code: str
    test: str
    half: str
    turn: int


@dataclass(frozen=True)
class Failure:
    fault: Fault
    name: str
    output: Path


def faults() -> Iterator[Fault]:
    for file in sorted(FAULTS.glob("*.toml")):
        table = tomllib.loads(file.read_text())
        order = sorted(
            table,
            key=lambda name: hashlib.sha256(f"{file.stem}/{name}".encode()).digest(),
        )
        for turn, name in enumerate(order):
            half = ["tune", "test"][turn % 2]
            yield Fault(file.stem, name, half=half, turn=turn // 2, **table[name])


def project(fault: Fault, variant: int) -> tuple[dict[str, str], list[str]]:
    """The files of a project with the fault in it, and the command that tests it."""
    names = dict(zip(KEYS, VARIANTS[variant], strict=True))
    a, b, m, f = int(names["a"]), int(names["b"]), names["m"], names["f"]
    names |= {"sum": str(a + b), "prod": str(a * b), "F": f[0].upper() + f[1:]}
    code = "\n" * variant + Template(fault.code).substitute(names) + "\n"
    test = textwrap.indent(Template(fault.test).substitute(names), "    ")
    if fault.language == "pytest":
        test = f"from src.{m} import {f}\n\ndef test_{f}():\n{test}\n"
        files = {f"src/{m}.py": code, f"tests/test_{m}.py": test, "conftest.py": ""}
        return files, ["pytest", *PYTEST_STYLES[variant]]
    if fault.language == "rust":
        manifest = f'[package]\nname = "{m}"\nedition = "2021"\n[workspace]\n'
        code += f"\n#[test]\nfn {f}_works() {{\n{test}\n}}\n"
        files = {"Cargo.toml": manifest, "src/lib.rs": f"pub mod {m};\n"}
        return files | {f"src/{m}.rs": code}, ["cargo", "test", "--offline", "--lib"]
    if fault.language == "go":
        head = f"package {m}\n\n"
        test = (
            f'import "testing"\n\nfunc Test{names["F"]}(t *testing.T) {{\n{test}\n}}\n'
        )
        files = {
            "go.mod": f"module example.com/{m}\n\ngo 1.21\n",
            f"{m}.go": head + code,
        }
        return files | {f"{m}_test.go": head + test}, ["go", "test", "./..."]
    test = f"test('{f} works', () => {{\n{test}\n}});\n"
    if fault.turn % 2:
        code += f"export {{ {f} }};\n"
        test = f"import {{ {f} }} from './{m}.js';\n{test}"
        command = ["node_modules/.bin/vitest", "run", "--globals"]
    else:
        code += f"module.exports = {{ {f} }};\n"
        test = f"const {{ {f} }} = require('./{m}.js');\n{test}"
        command = ["node_modules/.bin/jest"]
    files = {f"src/{m}.js": code, f"src/{m}.test.js": test}
    return files | {"package.json": "{}"}, command


def fail(fault: Fault, variant: int, scratch: Path, modules: Path) -> Failure:
    """Runs the fault's tests, unless their output is there from an earlier run."""
    name = f"{fault.language}-{fault.name}-{variant}"
    output = scratch / fault.half / f"{name}.txt"
    if not output.exists():
        folder = scratch / "projects" / VARIANTS[variant][0]
        shutil.rmtree(folder, ignore_errors=True)
        files, command = project(fault, variant)
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        if fault.language == "js":
            (folder / "node_modules").symlink_to(modules)
        env = os.environ | {"NO_COLOR": "1", "GOCACHE": str(scratch / "go-cache")}
        env |= {"GOTOOLCHAIN": "local", "GOPROXY": "off"}
        done = subprocess.run(
            command,
            cwd=folder,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        if done.returncode == 0:
            raise RuntimeError(f"{name} did not fail")
        output.parent.mkdir(exist_ok=True)
        output.write_bytes(done.stdout)
    return Failure(fault, name, output)


def similarities(
    binary: Path, scratch: Path, failures: list[Failure]
) -> dict[tuple[str, str], float]:
    """Stores every failure as a lesson, then looks each one up."""
    folder = scratch / "store"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()

    def lessons(*arguments: str | Path, stdin: str = "") -> Any:
        argv = [binary, "--json", "lessons", *arguments]
        return json.loads(
            subprocess.check_output(argv, cwd=folder, input=stdin.encode())
        )

    lines = []
    for failure in failures:
        signature = lessons("match", failure.output)["signatures"][0]
        lines.append(
            json.dumps({"error_signature": signature, "solution": failure.name})
        )
    lessons("import", stdin="\n".join(lines))
    return {
        (failure.name, match["lesson"]["solution"]): match["similarity"]
        for failure in failures
        for match in lessons("match", failure.output, "--limit", "200")["matches"]
    }


def report(
    failures: list[Failure], scores: dict[tuple[str, str], float], verbose: bool
) -> None:
    tallies: dict[tuple[str, str], list[bool]] = {}
    for one, other in itertools.combinations(failures, 2):
        if one.fault.language != other.fault.language:
            continue
        score = scores.get((one.name, other.name), 0.0)
        is_same, matches = one.fault == other.fault, score >= THRESHOLD
        kinds = ["same"] if is_same else ["different"]
        if not is_same and one.fault.symptom == other.fault.symptom:
            kinds.append("hard")
        for row in itertools.product([one.fault.language, "all"], kinds):
            tallies.setdefault(row, []).append(matches)
        if verbose and matches != is_same:
            print(f"{score:.2f} {one.name} {other.name}")
    print(f"{len(failures)} failures; pairs that match at {THRESHOLD}:")
    for language in [*sorted({f.fault.language for f in failures}), "all"]:
        cells = []
        for kind in ("same", "different", "hard"):
            tally = tallies.get((language, kind), [])
            share = sum(tally) / max(len(tally), 1)
            cells.append(f"{kind} {sum(tally)}/{len(tally)} ({share:.1%})")
        print(f"{language:7}", *cells, sep="  ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/skillopt"))
    parser.add_argument("--scratch", type=Path, default=Path("target/matching"))
    parser.add_argument("--node-modules", type=Path, required=True)
    parser.add_argument(
        "--half", choices=["tune", "test", "both"], help="else only run the tools"
    )
    parser.add_argument(
        "--verbose", action="store_true", help="list the mistaken pairs"
    )
    args = parser.parse_args()
    scratch, modules = args.scratch.resolve(), args.node_modules.resolve()
    failures = [
        fail(fault, variant, scratch, modules)
        for fault in faults()
        if args.half in (None, "both", fault.half)
        for variant in range(len(VARIANTS))
    ]
    if args.half:
        scores = similarities(args.binary.resolve(), scratch, failures)
        report(failures, scores, args.verbose)


if __name__ == "__main__":
    main()
