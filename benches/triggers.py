#!/usr/bin/env python3
"""Measures how much of what vague descriptions lose is won back by description rounds.

Ten real skills are installed, three with the vague descriptions of triggers.toml. A real model meets
the seen requests, and where it misses one of the three, a simulated user names the skill. Each of those
then gets up to --rounds rounds. The unseen requests are put to the model by this script's own prompt.
"""

import argparse
import json
import re
import subprocess
import tempfile
import tomllib
import urllib.request
from pathlib import Path
from typing import Any

DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
SKILLS: dict[str, dict[str, Any]] = DATA["skills"]
VAGUE = [name for name, skill in SKILLS.items() if "vague" in skill]
SYSTEM = """You are an assistant with skills. If one of them matches the user's request, invoke it first.

{listing}

Answer in JSON: {{"skill": "<name>"}}, or {{"skill": "none"}} to answer without one."""


class Bench:
    def __init__(self, args: argparse.Namespace, root: Path) -> None:
        self.args, self.root = args, root

    def skillopt(self, *arguments: str, stdin: str = "") -> str:
        command = [self.args.binary.resolve(), "-w", self.root, *arguments]
        env = {"HOME": str(self.root)}
        done = subprocess.run(
            command,
            input=stdin,
            env=env,
            text=True,
            stdout=subprocess.PIPE,
            check=False,
        )
        return done.stdout

    def install(self, is_vague: bool) -> None:
        for name, skill in SKILLS.items():
            text = next(
                Path(self.args.skills, skill["folder"]).glob("SKILL.*")
            ).read_text()
            if is_vague and name in VAGUE:
                text = re.sub(
                    r"(?m)^description:.*",
                    f"description: {skill['vague']}",
                    text,
                    count=1,
                )
            (self.root / "skills" / name).mkdir(parents=True, exist_ok=True)
            (self.root / "skills" / name / "SKILL.md").write_text(text)

    def choose(self, listing: str, request: str) -> str:
        skill = {"type": "string", "enum": ["none", *SKILLS]}
        schema = {
            "type": "object",
            "properties": {"skill": skill},
            "required": ["skill"],
        }
        body = {
            "model": self.args.model,
            "temperature": 0,
            "messages": [
                {"role": "system", "content": SYSTEM.format(listing=listing)},
                {"role": "user", "content": request},
            ],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "c", "schema": schema},
            },
        }
        url, headers = (
            f"{self.args.base_url}/chat/completions",
            {"Content-Type": "application/json"},
        )
        with urllib.request.urlopen(
            urllib.request.Request(url, json.dumps(body).encode(), headers)
        ) as reply:
            return str(
                json.loads(json.load(reply)["choices"][0]["message"]["content"])[
                    "skill"
                ]
            )

    def measure(self, title: str) -> None:
        listing = self.skillopt("listing")
        wanted = [
            (name, it) for name, skill in SKILLS.items() for it in skill["unseen"]
        ]
        wanted += [("none", it) for it in DATA["none"]]
        chosen = [(name, self.choose(listing, request)) for name, request in wanted]
        own = [name == got for name, got in chosen if name in VAGUE]
        rest = [
            name == got for name, got in chosen if name not in VAGUE and name != "none"
        ]
        false = sum(got in VAGUE and got != name for name, got in chosen)
        print(
            f"| {title} | {sum(own)} of {len(own)} | {false} of {len(chosen)} | {sum(rest)} of {len(rest)} |",
            flush=True,
        )

    def use(self) -> None:
        listing = self.skillopt("listing")
        for name, skill in SKILLS.items():
            for request in skill["seen"]:
                case: dict[str, object] = {"input": request, "output": "Done."}
                if name in VAGUE and self.choose(listing, request) != name:
                    said = [("user", request), ("assistant", "Here is what I can say.")]
                    context = [{"role": role, "content": text} for role, text in said]
                    case = {
                        "id": request,
                        "input": f"Use the {name} skill.",
                        "context": context,
                    }
                self.skillopt("record", name, stdin=json.dumps(case))

    def improve(self, name: str) -> None:
        for _ in range(self.args.rounds):
            found = json.loads(self.skillopt("findings", name, "--no-model", "--json"))[
                "findings"
            ]
            missed = [
                it
                for it in found
                if it["kind"] == "missed_trigger" and it["state"] == "open"
            ]
            if not missed:
                return
            command = ["round", "--finding", missed[0]["id"], "--json"]
            report = json.loads(self.skillopt(*command))
            print(
                f"{name}, {missed[0]['tasks']} missed: {report['summary']}",
                report["spent"],
            )
            print(report["diff"], flush=True)
            if report["outcome"] == "staged":
                self.skillopt("accept", name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "skills", type=Path, help="a folder with the skills that triggers.toml names"
    )
    parser.add_argument("--binary", type=Path, default=Path("target/release/skillopt"))
    parser.add_argument("--base-url", default="http://127.0.0.1:8080/v1")
    parser.add_argument("--model", default="smollm3-3b")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        config = f"[model]\nbase_url = '{args.base_url}'\nname = '{args.model}'\n"
        Path(folder, "skillopt.toml").write_text(config)
        Path(folder, "SOUL.md").write_text(f"max_rounds_per_day: {3 * args.rounds}\n")
        print(
            "| Descriptions | Right loads of the three | Their false loads | Right loads of the rest |"
        )
        for title, is_vague in (("The authors'", False), ("Vague", True)):
            bench.install(is_vague)
            bench.measure(title)
        bench.use()
        for name in VAGUE:
            bench.improve(name)
        bench.measure("After the rounds")


if __name__ == "__main__":
    main()
