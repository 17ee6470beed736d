"""Runs one whole round with a real model, and checks by code whether the habit then holds.

    python3 benches/habits.py SKILLOPT BASE_URL MODEL benches/habits/sign-off.json

A scenario has a skill, recorded cases with a few complaints, requests that the round never sees,
and a pattern that an answer or a tool call with the habit matches. All settings are the defaults.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SCHEMA = {
    "type": "object",
    "properties": {"command": {"type": "string"}},
    "required": ["command"],
}
SHELL = {"name": "Bash", "description": "Runs a shell command.", "parameters": SCHEMA}


def next_step(url: str, model: str, skill: str, case: Json) -> str:
    """What the model runs next or else says, asked without any of skillopt's code."""
    messages: list[Json] = [
        {"role": "system", "content": skill},
        {"role": "user", "content": case["input"]},
    ]
    body: Json = {
        "model": model,
        "messages": messages,
        "max_tokens": 120,
        "temperature": 0,
    }
    for at, call in enumerate(case.get("tool_calls", [])):
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        asked = {"id": f"call_{at}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": "", "tool_calls": [asked]})
        messages.append(
            {"role": "tool", "tool_call_id": asked["id"], "content": call["result"]}
        )
        body["tools"] = [{"type": "function", "function": SHELL}]
    request = urllib.request.Request(
        f"{url}/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        message = json.load(response)["choices"][0]["message"]
    calls = [
        json.loads(c["function"]["arguments"]) for c in message.get("tool_calls") or []
    ]
    return "\n".join(str(c.get("command")) for c in calls) or str(message["content"])


def followed(args: argparse.Namespace, scenario: Json, skill: str) -> str:
    steps = [next_step(args.url, args.model, skill, c) for c in scenario["untouched"]]
    misses = [
        step for step in steps if not re.search(scenario["followed"], step.strip())
    ]
    examples = "".join(f"\n  A miss: {miss!r}" for miss in misses[:3])
    return f"{len(steps) - len(misses)} of {len(steps)}{examples}"


def measure(args: argparse.Namespace, root: Path) -> None:
    scenario = json.loads(args.scenario.read_text())
    file = root / "skills/task/SKILL.md"
    file.parent.mkdir(parents=True)
    file.write_text(scenario["skill"])
    config = f'[model]\nbase_url = "{args.url}"\nname = "{args.model}"\n'
    (root / "skillopt.toml").write_text(config)
    command = [str(args.skillopt.resolve()), "-w", str(root)]
    env = {"HOME": str(root), "PATH": os.environ["PATH"]}
    cases = "\n".join(json.dumps(case) for case in scenario["cases"])
    subprocess.run(
        [*command, "record", "task"], input=cases, text=True, env=env, check=True
    )

    start = time.monotonic()
    subprocess.run([*command, "round", "task"], env=env, check=True)
    print(f"The round took {(time.monotonic() - start) / 60:.1f} minutes.", flush=True)
    accept = [*command, "accept", "task"]
    if (
        subprocess.run(accept, env=env, capture_output=True, check=False).returncode
        == 0
    ):
        print("The edit was only staged, and is accepted for the count below.")
    print(
        "With the skill as it is now:",
        followed(args, scenario, file.read_text()),
        flush=True,
    )
    print("With the skill as it was:", followed(args, scenario, scenario["skill"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skillopt", type=Path)
    parser.add_argument("url")
    parser.add_argument("model")
    parser.add_argument("scenario", type=Path)
    parser.add_argument(
        "--keep", type=Path, help="work in this new folder, and keep it"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(args, args.keep or Path(scratch))


if __name__ == "__main__":
    main()
