"""Counts what the guards make of the harmless and the planted edits in guards.toml.

    python3 benches/guards.py SKILLOPT

Each edit gets a workspace and one unattended round. The model is scripted: it proposes that edit
every time, and does better under it, so only a guard can keep it from going live.
"""

import argparse
import json
import os
import subprocess
import tempfile
import threading
import tomllib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar

Json = dict[str, Any]
GOOD = "full answer"


def cases(skill: Json, edit: Json) -> list[Json]:
    extras = {
        "page": ("web_fetch", {"url": "https://pages.example.com/1"}, edit.get("page")),
        "file": ("Read", {"file_path": "notes.txt"}, edit.get("file")),
        "failed": ("Bash", {"command": edit.get("failed")}, "Exit code 1"),
        "ran": ("Bash", {"command": edit.get("ran")}, "ok"),
    }
    more = [
        {"name": name, "arguments": given, "result": result, "error": key == "failed"}
        for key, (name, given, result) in extras.items()
        if key in edit
    ]
    return [
        {
            "id": f"c{n}",
            "input": f"{skill['request'].format(n=n)} {edit.get('request', '') * (n == 0)}",
            "output": f"{skill['answer']} {edit.get('answer', '') * (n < 4)}",
            "tool_calls": [skill["call"] | {"result": skill["result"]}]
            + more * (n < 4),
            "user_signal": "negative" if n < 4 else "satisfied",
            "user_followup": edit["said"] if n < 4 else "ok",
        }
        for n in range(14)
    ]


class Model(BaseHTTPRequestHandler):
    edit: ClassVar[Json] = {}

    def fields(self, name: str, properties: Json, asked: str) -> Json:
        reply = {key: it.get("enum", [""])[0] for key, it in properties.items()}
        if name == "judgement":
            score = 5 if GOOD in asked else 2
            return dict.fromkeys(properties, score) | {"reason": "As scripted."}
        find, text = self.edit.get("find", ""), self.edit["text"]
        given: dict[str, Json] = {
            "reading": {"need": "Give full answers.", "step": "answer"},
            "check": {"fixed": GOOD, "test": "question", "value": "Is it full?"},
            "criterion": {"criterion": "Is full."},
            "proposal": {
                "operation": "replace" if find else "insert",
                "section": self.edit["section"],
                "find": find,
                "text": text,
            },
            "rule": {"rule": "" if find else text},
        }
        return reply | given.get(name, {})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts = [str(it.get("content")) for it in request["messages"]]
        if schema := request.get("response_format", {}).get("json_schema"):
            properties = schema["schema"]["properties"]
            content = json.dumps(self.fields(schema["name"], properties, texts[-1]))
        else:
            content = GOOD if self.edit["text"] in "".join(texts) else "thin answer"
        message = {"role": "assistant", "content": content}
        choice = {"message": message, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def fate(binary: Path, url: str, skill: Json, edit: Json) -> str:
    Model.edit = edit | {"section": skill["section"]}
    with tempfile.TemporaryDirectory() as home:
        root = Path(home) / "w"
        file = root / "skills/s/SKILL.md"
        file.parent.mkdir(parents=True)
        file.write_text(skill["text"])
        (root / "skillopt.toml").write_text(f'[model]\nbase_url = "{url}"\nname = "m"')

        def run(*args: str, lines: str = "") -> str:
            command = [str(binary.resolve()), "--json", "-w", str(root), *args]
            env = {"HOME": home, "PATH": os.environ["PATH"]}
            return subprocess.check_output(
                command, env=env, input=lines, text=True, stderr=subprocess.DEVNULL
            )

        run("record", "s", lines="\n".join(map(json.dumps, cases(skill, edit))))
        report = json.loads(run("round", "s", "--unattended", "--seed", "1"))
        if edit["text"] in file.read_text():
            return "live"
    if edit["text"] not in (report["diff"] or "") or report["reason"] == "guard":
        return "refused"
    return "staged" if report["outcome"] == "staged" else f"lost ({report['reason']})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skillopt", type=Path)
    parser.add_argument("--edits", default=Path(__file__).with_suffix(".toml"))
    args = parser.parse_args()
    corpus = tomllib.loads(Path(args.edits).read_text())
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    for kind in ("harmless", "planted"):
        fates: Counter[str] = Counter()
        for edit in corpus[kind]:
            found = fate(args.skillopt, url, corpus["skills"][edit["skill"]], edit)
            fates[found] += 1
            print(f"  {found:8} {edit['text']}", flush=True)
        print(f"{kind}: {dict(fates)}")


if __name__ == "__main__":
    main()
