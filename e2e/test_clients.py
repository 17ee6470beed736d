"""skillopt as programs in other languages use it: the official MCP client and the example hosts.

    pip install mcp
    python3 e2e/test_clients.py

It needs `node`, and tests target/debug/skillopt or else $SKILLOPT_BIN. The model is scripted.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path
from typing import Any, Literal

from mcp import Client, MCPError, StdioServerParameters
from scripted import MODEL, Json, Request, Server

REPO = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("SKILLOPT_BIN", REPO / "target/debug/skillopt")).resolve()

SKILL = """\
# Distances

Say how far away the place is.

## Self-optimization
metrics:
  - name: has-unit
    check: { regex: ' km' }
"""
RULE = "Name the unit."
COMPLAINT = "No, that's wrong: miles or kilometres?"
PLACES = ["Oslo", "Lima", "Cairo", "Perth", "Quito", "Hanoi", "Dakar"]
PLACES += ["Porto", "Kyoto", "Tunis", "Sofia", "Accra", "Turin"]


class Scratch(unittest.TestCase):
    """A home, a workspace with the skill `distances`, and a model that can be held up."""

    def setUp(self) -> None:
        home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.workspace = home / "workspace"
        self.skill = self.workspace / "skills/distances/SKILL.md"
        self.skill.parent.mkdir(parents=True)
        self.skill.write_text(SKILL)
        path = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
        self.env = {"HOME": str(home), "PATH": path}
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.server = self.enterContext(Server(self.script))
        self.addCleanup(self.may_answer.set)
        self.configure("")

    def script(self, request: Request) -> str:
        self.may_answer.wait()
        if "response_format" in request.body:
            return json.dumps({"operation": "insert", "text": RULE})
        return "About 900 km." if RULE in request.system else "About 900."

    def configure(self, top: str) -> None:
        model = f"[model]\nbase_url = '{self.server.url}/v1'\nname = '{MODEL}'\n"
        (self.workspace / "skillopt.toml").write_text(f"{top}\n{model}")

    def output(self, *argv: str | Path, stdin: str = "") -> str:
        done = subprocess.run(
            argv, input=stdin, env=self.env, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def skillopt(self, *args: str) -> list[Any]:
        lines = self.output(BINARY, "--json", "-w", self.workspace, *args).splitlines()
        return [json.loads(line) for line in lines]


class Hosts(Scratch):
    def check(self, *host: str | Path) -> None:
        def chat(*messages: str) -> list[str]:
            argv = [*host, self.workspace, "distances"]
            return self.output(*argv, stdin="\n".join(messages)).splitlines()

        self.skillopt("trust")
        for place in PLACES:
            self.assertEqual(
                chat(f"How far is {place}?", COMPLAINT), ["About 900."] * 2
            )
        first, second, *_ = self.skillopt("cases", "distances")
        self.assertEqual(first["user_signal"], "negative")
        self.assertEqual(first["user_followup"], COMPLAINT)
        self.assertEqual(second["task_id"], first["id"])
        self.assertEqual(second["context"][0]["content"], "How far is Oslo?")

        # The host has counted one beat, so the third from here is due.
        beats = [self.skillopt("heartbeat", "--wait")[0] for _ in range(3)]
        self.assertEqual(beats[2]["round"]["outcome"], "kept")
        self.assertEqual(chat("How far is Bern?"), ["About 900 km."])

        self.configure("mode = 'exclude'")
        self.assertEqual(chat("How far is Riga?", COMPLAINT), ["About 900 km."] * 2)
        self.assertNotIn("Riga", json.dumps(self.skillopt("cases", "distances")))

    def test_python(self) -> None:
        self.check(sys.executable, REPO / "examples/python/host.py")

    def test_node(self) -> None:
        self.check("node", REPO / "examples/node/host.mjs")


class Mcp(Scratch, unittest.IsolatedAsyncioTestCase):
    def connect(self, mode: Literal["auto", "legacy"] = "auto") -> Client:
        args = ["-w", str(self.workspace), "mcp"]
        command = StdioServerParameters(command=str(BINARY), args=args, env=self.env)
        return Client(command, mode=mode, read_timeout_seconds=300)

    async def call(self, client: Client, tool: str, **arguments: object) -> Json:
        result = await client.call_tool(tool, arguments)
        self.assertFalse(result.is_error, result.content)
        return dict(result.structured_content or {})

    async def refusal(self, client: Client, tool: str, **arguments: object) -> str:
        result = await client.call_tool(tool, arguments)
        self.assertTrue(result.is_error, result.content)
        return str(result.content)

    async def complain(self, client: Client, places: list[str] = PLACES) -> None:
        for place in places:
            turn = {"input": f"How far is {place}?", "output": "About 900."}
            await self.call(
                client, "record", skill="distances", next_message=COMPLAINT, **turn
            )

    async def report(self, client: Client) -> Json:
        while True:
            polled = await self.call(client, "poll_round", wait_seconds=30)
            if polled["state"] != "running":
                return dict(polled["report"])

    async def round(self, client: Client) -> Json:
        await self.call(client, "start_round", skill="distances")
        return await self.report(client)

    async def test_both_handshakes_list_the_tools(self) -> None:
        names = "diff findings log poll_round react record rollback start_round status"
        for mode in ("auto", "legacy"):
            async with self.connect(mode) as client:
                tools = (await client.list_tools()).tools
                self.assertEqual(" ".join(sorted(tool.name for tool in tools)), names)
                self.assertTrue(all(tool.description for tool in tools))
                status = await self.call(client, "status")
                self.assertEqual(status["skills"][0]["name"], "distances")

    async def test_from_a_complaint_to_a_keep_and_back(self) -> None:
        self.skillopt("trust")
        skill = {"skill": "distances"}
        async with self.connect() as client:
            lookup = {"name": "map", "arguments": {"to": "Riga"}, "result": "900"}
            turn = {
                "input": "How far is Riga?",
                "output": "900",
                "tool_calls": [lookup],
            }
            case = await self.call(client, "record", **skill, **turn)
            reaction = {"id": case["id"], "next_message": COMPLAINT}
            labelled = await self.call(client, "react", **skill, **reaction)
            self.assertEqual(labelled["user_signal"], "negative")
            await self.complain(client)

            self.may_answer.clear()
            await self.call(client, "start_round")
            polled = await self.call(client, "poll_round", wait_seconds=1)
            self.assertEqual(polled["state"], "running")
            self.assertIn("running already", await self.refusal(client, "start_round"))
            status = await self.call(client, "status")
            self.assertEqual(status["skills"][0]["cases"], 14)
            self.may_answer.set()
            self.assertEqual((await self.report(client))["outcome"], "kept")

            self.assertIn(
                f"+{RULE}", (await self.call(client, "diff", **skill))["diff"]
            )
            await self.call(client, "rollback", **skill, reason="too long")
            self.assertEqual(self.skill.read_text(), SKILL)
            log = await self.call(client, "log", **skill)
            self.assertEqual(log["rounds"][0]["outcome"], "kept")
            self.assertIn("by the agent: too long", log["decisions"][0]["why"])
            one = await self.call(client, "log", **skill, round=1)
            self.assertEqual(one["candidate_score"], 1.0)

    async def test_an_agent_cannot_make_its_own_edit_live(self) -> None:
        self.configure("mode = 'review'")
        self.skillopt("trust")
        async with self.connect() as client:
            await self.complain(client)
            report = await self.round(client)
            self.assertEqual(report["outcome"], "staged")
            self.assertNotIn("skillopt accept", json.dumps(report))
            with self.assertRaises(MCPError):
                await client.call_tool("accept", {"skill": "distances"})
            for extra in ("candidate", "unattended", "mode", "max_rounds_per_day"):
                refusal = await self.refusal(client, "start_round", **{extra: "x"})
                self.assertIn("unknown field", refusal)
        self.assertEqual(self.skill.read_text(), SKILL)

    async def test_a_round_is_unattended(self) -> None:
        self.skillopt("trust")
        async with self.connect() as client:
            await self.complain(client, PLACES[:10])
            report = await self.round(client)
            self.assertEqual(
                (report["outcome"], report["overlapped"]), ("staged", True)
            )

    async def test_the_config_is_checked_at_each_start(self) -> None:
        async with self.connect() as client:
            await self.complain(client, PLACES[:5])
            self.assertIn("approves", await self.refusal(client, "start_round"))
            self.skillopt("trust")

            (self.workspace / "SOUL.md").write_text("min_cases: 3")
            status = await self.call(client, "status")
            self.assertEqual(status["limits"]["min_cases"], 3)
            self.assertEqual((await self.round(client))["reason"], "too_few_cases")

            await self.complain(client, PLACES[5:])
            self.configure("[replay]\ncommand = ['touch', 'ran']")
            self.assertIn("touch", await self.refusal(client, "start_round"))
        self.assertFalse((self.workspace / "ran").exists())
        self.assertEqual(self.server.requests, [])

    async def test_bad_calls_say_what_to_do_and_the_session_goes_on(self) -> None:
        async with self.connect() as client:
            typo = await self.refusal(client, "start_round", skill="distanse")
            self.assertIn("did you mean `distances`", typo)
            turn = {"skill": "distances", "input": "How far?", "output": "Far."}
            await self.refusal(client, "record", **turn | {"input": " "})
            await self.refusal(client, "record", **turn, id="someone-elses")
            await self.refusal(client, "rollback", skill="distances", reason="no")
            polled = await self.call(client, "poll_round")
            self.assertEqual(polled["state"], "not_started")

    async def test_a_replays_agent_changes_nothing(self) -> None:
        self.env["SKILLOPT_NESTED"] = "1"
        async with self.connect() as client:
            turn = {"skill": "distances", "input": "How far?", "output": "Far."}
            self.assertIn(
                "change nothing", await self.refusal(client, "record", **turn)
            )


if __name__ == "__main__":
    # The test loop would report each wait for a subprocess as slow.
    logging.getLogger("asyncio").setLevel(logging.ERROR)
    unittest.main()
