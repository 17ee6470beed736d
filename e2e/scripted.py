"""A scripted model server for real agent hosts. A callback decides each reply.

It speaks OpenAI's chat completions and Responses and Anthropic's Messages, streamed or whole:

    def script(request: Request) -> Reply | str:
        if not request.results:
            return request.shell("cat notes.txt")
        return f"The notes say: {request.results[-1]}"

    with Server(script) as server:
        ...  # point a host at server.url
"""

import json
import threading
import traceback
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]

MODEL = "scripted-model"
# Each host's shell tool, and the name of its argument.
SHELLS = {
    "Bash": "command",
    "exec": "command",
    "exec_command": "cmd",
    "shell_command": "command",
    "terminal": "command",
}


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


@dataclass(frozen=True)
class Call:
    """A tool call for the host to run. A free-form tool takes text as its `arguments`."""

    name: str
    arguments: Json | str
    id: str = field(default_factory=lambda: new_id("call"))


@dataclass(frozen=True)
class Reply:
    """What the model says. With a `status` other than 200, `text` is an error's message."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    status: int = 200


@dataclass(frozen=True)
class Message:
    """One message of a request. `role` is system, user, assistant or tool."""

    role: str
    text: str


@dataclass(frozen=True)
class Request:
    """A request in the same form whichever API carried it. `body` has it as sent."""

    api: str
    messages: list[Message]
    tools: list[str]
    body: Json
    headers: dict[str, str]

    @property
    def text(self) -> str:
        """All that the model is shown, but for the tools' definitions."""
        return "\n".join(message.text for message in self.messages)

    @property
    def system(self) -> str:
        return "\n".join(m.text for m in self.messages if m.role == "system")

    @property
    def prompt(self) -> str:
        """The last run of user messages, with whatever the host added to what was typed."""
        run: list[str] = []
        for message in reversed(self.messages):
            if message.role == "user":
                run.insert(0, message.text)
            elif run and message.role == "assistant":
                break
        return "\n".join(run)

    @property
    def results(self) -> list[str]:
        """The results of the calls in the model's last reply, if they are what it now reads."""
        results: list[str] = []
        for message in reversed(self.messages):
            if message.role == "assistant":
                break
            if message.role == "tool":
                results.insert(0, message.text)
        return results

    def shell(self, command: str) -> Reply:
        """A reply that runs `command` with the shell tool that this host offers."""
        for name in self.tools:
            if name in SHELLS:
                return Reply(calls=(Call(name, {SHELLS[name]: command}),))
        raise LookupError(f"no shell among the tools {self.tools}")


Script = Callable[[Request], Reply | str]


def text_of(content: Any) -> str:
    """The text in a string, a content part or a list of them."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content"))
    return content if isinstance(content, str) else ""


def messages_of(item: Json) -> Iterator[Message]:
    if item.get("type", "").endswith("_call_output"):
        yield Message("tool", text_of(item.get("output")))
    elif item.get("type", "").endswith("_call"):
        yield Message("assistant", "")
    elif "role" in item:
        role = "system" if item["role"] == "developer" else item["role"]
        content = item.get("content")
        parts = content if isinstance(content, list) else [{"text": content}]
        # Anthropic's tool results travel inside a user message.
        results = [part for part in parts if part.get("type") == "tool_result"]
        yield from (Message("tool", text_of(part)) for part in results)
        rest = [part for part in parts if part not in results]
        if rest or not results:
            yield Message(role, text_of(rest))


def parse(api: str, body: Json, headers: dict[str, str]) -> Request:
    system = text_of(body.get("system") or body.get("instructions"))
    items = body.get("messages") or body.get("input") or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    messages = [Message("system", system)] if system else []
    messages += [message for item in items for message in messages_of(item)]
    tools = [tool.get("function", tool) for tool in body.get("tools") or []]
    names = [tool.get("name") or tool["type"] for tool in tools]
    return Request(api, messages, names, body, headers)


def tokens(request: Request, reply: Reply) -> tuple[int, int]:
    return len(request.text) // 4 + 1, len(reply.text) // 4 + 1


def chat(request: Request, reply: Reply) -> tuple[Json, list[Json]]:
    """The reply as a chat completion: whole, and as a stream of events."""
    read, written = tokens(request, reply)
    usage = {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
    }
    message: Json = {"role": "assistant", "content": reply.text}
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        message.setdefault("tool_calls", []).append(
            {"index": index, "id": call.id, "type": "function", "function": function}
        )
    end = {"index": 0, "finish_reason": "tool_calls" if reply.calls else "stop"}
    head = {"id": new_id("chatcmpl"), "created": 0, "model": request.body.get("model")}
    whole = head | {"object": "chat.completion", "usage": usage}
    chunk = head | {"object": "chat.completion.chunk"}
    return whole | {"choices": [end | {"message": message}]}, [
        chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        chunk | {"choices": [end | {"delta": {}}], "usage": usage},
    ]


def anthropic(request: Request, reply: Reply) -> tuple[Json, list[Json]]:
    """The reply as a message of Anthropic's: whole, and as a stream of events."""
    read, written = tokens(request, reply)
    usage = {"input_tokens": read, "output_tokens": written}
    blocks: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in reply.calls
    ]
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "usage": usage}
    head |= {"model": request.body.get("model", MODEL)}
    end = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    start: Json = head | {"content": [], "stop_reason": None}
    events: list[Json] = [{"type": "message_start", "message": start}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty = block | {"text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty, arguments = block | {"input": {}}, json.dumps(block["input"])
            delta = {"type": "input_json_delta", "partial_json": arguments}
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": end, "usage": usage})
    return head | end | {"content": blocks}, [*events, {"type": "message_stop"}]


def responses(request: Request, reply: Reply) -> tuple[Json, list[Json]]:
    """The reply as a response of OpenAI's: whole, and as a stream of events."""
    read, written = tokens(request, reply)
    usage = {
        "input_tokens": read,
        "output_tokens": written,
        "total_tokens": read + written,
    }
    items: list[Json] = []
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        message = {"type": "message", "id": new_id("msg"), "role": "assistant"}
        items.append({**message, "status": "completed", "content": [part]})
    for call in reply.calls:
        if isinstance(call.arguments, str):
            item = {"type": "custom_tool_call", "input": call.arguments}
        else:
            item = {"type": "function_call", "arguments": json.dumps(call.arguments)}
        ids = {"id": new_id("fc"), "call_id": call.id}
        items.append(item | ids | {"name": call.name, "status": "completed"})
    head: Json = {"id": new_id("resp"), "object": "response", "created_at": 0}
    head |= {"model": request.body.get("model"), "output": []}
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events: list[Json] = [{"type": "response.created", "response": head}]
    for index, output in enumerate(items):
        for stage in ("added", "done"):
            kind = f"response.output_item.{stage}"
            events.append({"type": kind, "output_index": index, "item": output})
    return whole, [*events, {"type": "response.completed", "response": whole}]


APIS = {"completions": chat, "messages": anthropic, "responses": responses}


class Server(ThreadingHTTPServer):
    """Serves `script` on a free loopback port for the length of a `with` block.

    `url` has no `/v1`. `requests` holds all that the script was asked, in order. An exception in
    the script is a 400 for the host, and is raised when the block ends.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, script: Script, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        self.errors: list[Exception] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *raised: object) -> None:
        self.shutdown()
        self.server_close()
        if self.errors:
            raise self.errors[0]

    def decide(self, request: Request) -> Reply:
        self.requests.append(request)
        try:
            reply = self.script(request)
        except Exception as error:  # noqa: BLE001 (raised again by __exit__)
            self.errors.append(error)
            return Reply(traceback.format_exc(), status=400)
        return Reply(reply) if isinstance(reply, str) else reply


class Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, format: str, *args: object) -> None:
        pass

    def send(self, status: int, content: Json | str) -> None:
        is_stream = isinstance(content, str)
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        kind = "text/event-stream" if is_stream else "application/json"
        try:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass  # The host was stopped while it waited.

    def refuse(self, status: int, message: str) -> None:
        error = {"type": "scripted_error", "message": message}
        self.send(status, {"type": "error", "error": error})

    def endpoint(self) -> str:
        return self.path.split("?")[0].rsplit("/", 1)[-1]

    def do_GET(self) -> None:
        if self.endpoint() != "models":
            return self.refuse(404, f"no {self.path}")
        models = [{"id": MODEL, "object": "model"}]
        self.send(200, {"object": "list", "data": models, "models": []})

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        api = self.endpoint()
        if api == "count_tokens":
            return self.send(200, {"input_tokens": len(data) // 4})
        if api not in APIS:
            return self.refuse(404, f"no {self.path}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = parse(api, json.loads(data), headers)
        reply = self.server.decide(request)
        if reply.status != 200:
            return self.refuse(reply.status, reply.text)
        whole, events = APIS[api](request, reply)
        if not request.body.get("stream"):
            return self.send(200, whole)
        if api == "completions":
            lines = [f"data: {data}" for data in [*map(json.dumps, events), "[DONE]"]]
        else:
            lines = [f"event: {e['type']}\ndata: {json.dumps(e)}" for e in events]
        self.send(200, "".join(f"{line}\n\n" for line in lines))


def judgement(reason: str, score: int) -> Json:
    """The same score on every question, however many were asked."""
    keys = ["score", *(f"score_{number}" for number in range(1, 10))]
    return {"reason": reason, **dict.fromkeys(keys, score)}


def reading(request: Request, need: str) -> Json:
    """Takes the moment for a habit at its latest step, and for the first finding."""
    fields = request.body["response_format"]["json_schema"]["schema"]["properties"]
    step = fields.get("step", {}).get("enum", [""])[0]
    return {"about": "habit", "need": need, "step": step}
