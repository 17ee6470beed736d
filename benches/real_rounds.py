"""Counts the tokens of a round on each skill of a real project that has enough tasks.

    python3 benches/real_rounds.py SKILLOPT WORKSPACE CHATS

The workspace is copied, and the chats are imported into the copy. The model is scripted, and only
there for counting, at four bytes a token. It takes every moment for a habit, has the judge asked
about every need, and scores with noise, so that the gate goes on for as long as it may.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
RULE = "Before you finish, restate the outcome in a single plain sentence."
GOOD = "Restated outcome."
REASON = "The step is in order for this request, as far as the record shows."
# The grades that let a new check pass its trial: the faulty steps come first, then the good ones.
TRIAL: list[int] = []


def fields(
    name: str, properties: Json, text: str, gain: float, rng: random.Random
) -> Json:
    reply = {key: schema.get("enum", [""])[0] for key, schema in properties.items()}
    if name == "check":
        TRIAL[:] = [1] * text.count("</faulty>") + [5] * max(1, text.count("</good>"))
    if name == "judgement":
        if TRIAL and GOOD in text:  # The script's own repair: no faulty step is left.
            TRIAL[:] = [5]
        mean = TRIAL.pop(0) if TRIAL else 1 if len(properties) == 2 else 3
        noise = 0.5 if mean == 3 else 0
        for key in properties:
            score = rng.gauss(mean + gain * (GOOD in text), noise)
            reply[key] = min(5, max(1, round(score)))
        return reply | {"reason": REASON}
    given: dict[str, Json] = {
        "reading": {"need": "Restate the outcome at the end."},
        "check": {"fixed": GOOD, "test": "question", "value": "Is it restated?"},
        "proposal": {"diagnosis": REASON, "hypothesis": REASON, "text": RULE},
        "rule": {"diagnosis": REASON, "rule": RULE},
        "next_call": {"call": ""},
        "rule_check": {"conflict": "no"},
    }
    return reply | given[name]


def act(request: Json, text: str, rng: random.Random) -> Json:
    """Half of the time the actor repeats its last call, which a recording can often answer."""
    calls = [call for it in request["messages"] for call in it.get("tool_calls", [])]
    if calls and rng.random() < 0.5:
        return {"content": None, "tool_calls": calls[-1:]}
    return {"content": f"{GOOD if RULE in text else ''} {REASON * 8} {rng.random()}"}


class Model(BaseHTTPRequestHandler):
    gain = 0.0

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        request, rng = json.loads(raw), random.Random(raw)
        text = json.dumps(
            [request["messages"], request.get("tools")], ensure_ascii=False
        )
        if schema := request.get("response_format", {}).get("json_schema"):
            reply = fields(
                schema["name"], schema["schema"]["properties"], text, self.gain, rng
            )
            message: Json = {"content": json.dumps(reply)}
        else:
            message = act(request, text, rng)
        usage = {
            "prompt_tokens": len(text.encode()) // 4,
            "completion_tokens": len(json.dumps(message)) // 4,
        }
        choice = {"message": {"role": "assistant", **message}, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def run(binary: Path, root: Path, *args: str) -> Json:
    env = {"HOME": str(root), "PATH": os.environ["PATH"]}
    command = [str(binary.resolve()), "--json", "-w", str(root), *args]
    return dict(
        json.loads(
            subprocess.run(command, env=env, capture_output=True, check=False).stdout
        )
    )


def one_round(binary: Path, imported: Path, skill: str) -> str | None:
    """A row of the table. A skill with nothing to improve has its owner's edit tested."""
    with tempfile.TemporaryDirectory() as scratch:
        root, args = Path(scratch) / "w", ["round", skill, "--seed", "1"]
        shutil.copytree(imported, root, symlinks=True)
        reason = run(binary, root, *args, "--dry-run")["reason"]
        if reason == "too_few_cases":
            return None
        if reason == "nothing_to_improve":
            text = next(root.glob(f"**/{skill}/SKILL.md")).read_text()
            (root / "new.md").write_text(f"{text}\n{RULE}\n")
            args += ["--candidate", str(root / "new.md")]
        plan = run(binary, root, *args, "--dry-run").get("plan")
        report = run(binary, root, *args)
    planned = [plan[key]["tokens"] for key in ("min_cost", "max_cost")] if plan else []
    return (
        f"{skill}: {report['origin']}, {report['outcome']} ({report['reason']}) on "
        f"{report['cases']} cases; {report['spent']['tokens']} tokens; planned {planned}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("skillopt", "workspace", "chats"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch) / "w"
        shutil.copytree(args.workspace, root, symlinks=True)
        url = f"http://127.0.0.1:{server.server_port}/v1"
        (root / "skillopt.toml").write_text(
            f'[model]\nbase_url = "{url}"\nname = "scripted"\n'
        )
        run(args.skillopt, root, "import", "--from", str(args.chats), "--no-model")
        skills = run(args.skillopt, root, "status")["skills"]
        for Model.gain, label in ((2.0, "helps"), (0.3, "hardly helps")):
            print(f"An edit that {label}:")
            rows = (
                one_round(args.skillopt, root, it["name"])
                for it in skills
                if it["cases"]
            )
            for row in filter(None, rows):
                print(f"  {row}", flush=True)


if __name__ == "__main__":
    main()
