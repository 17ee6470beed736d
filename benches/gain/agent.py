"""The agent whose skill is optimised: the model, with the skill as its system prompt."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from .meter import Meter
from .scenarios import Json, Task

ANSWER_TOKENS = 160
# A server that batches answers several requests in little more time than one.
AT_ONCE = 4


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json

    def __str__(self) -> str:
        pairs = ", ".join(f"{key}={value}" for key, value in self.arguments.items())
        return f"{self.name}({pairs})"


@dataclass(frozen=True)
class Step:
    """One reply of the model."""

    text: str
    calls: list[Call] = field(default_factory=list)

    @property
    def called(self) -> str:
        return "\n".join(map(str, self.calls))

    def __str__(self) -> str:
        return f"{self.text}\n{self.called}".strip()


@dataclass(frozen=True)
class Turn:
    """A request, the calls that were made for it with their results, and the answer."""

    request: str
    calls: list[tuple[Call, str]] = field(default_factory=list)
    answer: str = ""


def messages(turns: list[Turn]) -> list[Json]:
    rows: list[Json] = []
    for turn in turns:
        rows.append({"role": "user", "content": turn.request})
        for call, result in turn.calls:
            name = f"call_{len(rows)}"
            function = {"name": call.name, "arguments": json.dumps(call.arguments)}
            asked = {"id": name, "type": "function", "function": function}
            rows.append({"role": "assistant", "content": "", "tool_calls": [asked]})
            rows.append({"role": "tool", "tool_call_id": name, "content": result})
        if turn.answer:
            rows.append({"role": "assistant", "content": turn.answer})
    return rows


def declare(name: str, tool: Json) -> Json:
    properties = {key: {"type": "string"} for key in tool["parameters"]}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    function = {"name": name, "description": tool["description"], "parameters": schema}
    return {"type": "function", "function": function}


def read_call(function: Json) -> Call:
    try:
        return Call(function["name"], dict(json.loads(function["arguments"])))
    except (ValueError, TypeError):
        return Call(function["name"], {})


def next_step(meter: Meter, task: Task, skill: str, turns: list[Turn]) -> Step:
    request = {
        "messages": [{"role": "system", "content": skill.strip()}, *messages(turns)],
        "temperature": 0,
        "max_tokens": ANSWER_TOKENS,
    }
    if task.tools:
        request["tools"] = [declare(*tool) for tool in task.tools.items()]
    message = meter.complete(request)["choices"][0]["message"]
    calls = [read_call(call["function"]) for call in message.get("tool_calls") or []]
    return Step((message.get("content") or "").strip(), calls)


def first_step(meter: Meter, task: Task, skill: str, request: str) -> Step:
    return next_step(meter, task, skill, [Turn(request)])


def first_steps(
    meter: Meter, task: Task, skill: str, requests: list[str]
) -> list[Step]:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(lambda it: first_step(meter, task, skill, it), requests))
