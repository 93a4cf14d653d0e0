"""A model provider on loopback that speaks OpenAI's and Anthropic's formats, and keeps its own bill.

It imports nothing of the product's pricing, so that its bill is a second opinion.
"""

import json
import math
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

MODEL = "small-1"
RATES = (3, 15)  # USD per million tokens, in and out.
KEY_VARIABLE = "TEST_PROVIDER_KEY"
KEY = "a-test-provider-key"
APIS = {"/v1/chat/completions": "openai", "/v1/messages": "anthropic"}
NOT_BILLED = (401, 403, 404, 429)


@dataclass
class Say:
    """How to answer one request. Every request is billed, however it ends, unless its status is in NOT_BILLED."""

    text: str = "Hello."
    tools: list = field(default_factory=list)  # Of (name, arguments).
    status: int = 200
    headers: dict = field(default_factory=dict)
    drop: bool = False
    wait: threading.Event | None = None  # Answers only once this is set, or the test ends.
    usage: bool | dict = True  # False leaves it out, and a dict is sent as it is.
    input_tokens: int | None = None  # By default, one for every four bytes.
    output_tokens: int | None = None  # The same, up to the request's cap.
    cut_short: bool = False
    body: bytes | None = None  # In place of the JSON.


OVERRUN = Say(output_tokens=10_000_000)


@dataclass
class Call:
    api: str
    headers: dict  # With lower-case names.
    raw: bytes
    body: dict
    cost: int = 0  # Micro-USD.

    @property
    def model(self):
        return self.body["model"]

    @property
    def output_cap(self):
        return self.body.get("max_tokens") or self.body["max_completion_tokens"]

    @property
    def tool_names(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def tool_results(self):
        results = [message for message in self.body["messages"] if message["role"] == "tool"]
        results += [block for block in self._blocks() if block["type"] == "tool_result"]
        return [result["content"] for result in results]

    @property
    def text(self):
        """The system text and every message, in either format."""
        plain = [message["content"] for message in self.body["messages"] if isinstance(message["content"], str)]
        blocks = [block.get("text") or block.get("content", "") for block in self._blocks()]
        return "\n".join(filter(None, [self.body.get("system"), *plain, *blocks]))

    def _blocks(self):
        contents = [message["content"] for message in self.body["messages"]]
        return [block for content in contents if isinstance(content, list) for block in content]


class FakeProvider:
    """Answers from `script(...)` while that lasts, and then by `answer`: a Say, a text, or a function of the Call."""

    def __init__(self):
        self.calls = []
        self.answer = Say()
        self.rates = {}  # By model, where they are not RATES.
        self._script = deque()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    @property
    def cost(self):
        return sum(call.cost for call in self.calls)

    def script(self, *answers):
        self._script.extend(answers)

    def stop(self):
        """From here on, no connection can be made."""
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def toml(self, name="main", api="openai", **keys):
        """Its table for server.toml."""
        keys = {"api": api, "baseUrl": f"{self.url}/v1" if api == "openai" else self.url, **keys}
        return f"[providers.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())

    def serve(self, call):
        with self._lock:
            answer = self._script.popleft() if self._script else self.answer
        say = answer(call) if callable(answer) else answer
        say = Say(say) if isinstance(say, str) else say
        said = len(say.text) + len(json.dumps(say.tools))
        tokens = (
            math.ceil(len(call.raw) / 4) if say.input_tokens is None else say.input_tokens,
            min(math.ceil(said / 4), call.output_cap) if say.output_tokens is None else say.output_tokens,
        )
        if say.status not in NOT_BILLED:
            rates = self.rates.get(call.model, RATES)
            call.cost = math.ceil(sum(n * Fraction(str(rate)) for n, rate in zip(tokens, rates, strict=True)))
        self.calls.append(call)
        while say.wait and not (say.wait.wait(0.02) or self._stopped.is_set()):
            pass
        if say.status != 200:
            return say, {"type": "error", "error": {"type": "api_error", "message": "As scripted."}}
        body, usage = (_completion if call.api == "openai" else _message)(call, say, len(self.calls), *tokens)
        return say, body | ({"usage": usage if say.usage is True else say.usage} if say.usage is not False else {})


def _completion(call, say, number, input_tokens, output_tokens):
    message = {"role": "assistant", "content": say.text or None}
    if say.tools:
        message["tool_calls"] = [
            {
                "id": f"call_{number}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
            }
            for index, (name, given) in enumerate(say.tools)
        ]
    finish = "length" if say.cut_short else "tool_calls" if say.tools else "stop"
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    body = {"id": f"chatcmpl-{number}", "object": "chat.completion", "created": 0, "model": call.model}
    usage = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
    return body | {"choices": choices}, usage | {"total_tokens": input_tokens + output_tokens}


def _message(call, say, number, input_tokens, output_tokens):
    content = [{"type": "text", "text": say.text}] if say.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": given}
        for index, (name, given) in enumerate(say.tools)
    ]
    stop = "max_tokens" if say.cut_short else "tool_use" if say.tools else "end_turn"
    body = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": call.model}
    usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    return body | {"content": content, "stop_reason": stop}, usage


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path not in APIS:
            self.send_error(404)
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        say, body = self.server.provider.serve(Call(APIS[self.path], headers, raw, json.loads(raw)))
        if say.drop:
            return
        content = json.dumps(body).encode() if say.body is None else say.body
        with suppress(ConnectionError):  # The caller may have given up.
            self.send_response(say.status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(content),
                **say.headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *args):
        pass


@pytest.fixture
def fake_provider():
    """Listed nowhere yet. For a real server: `server.write_config(fake_provider.toml())`."""
    fake = FakeProvider()
    yield fake
    fake.stop()


@pytest.fixture
def provider(fake_provider, tmp_path, monkeypatch):
    """Listed in this process's server.toml as "main" (OpenAI's format) and "claude" (Anthropic's).

    `provider.configure(toml)` replaces the file.
    """
    home = tmp_path / "provider-home"
    home.mkdir()
    monkeypatch.setenv("EGBE_HOME", str(home))
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    fake_provider.configure = (home / "server.toml").write_text
    fake_provider.configure(
        fake_provider.toml("main", apiKeyEnv=KEY_VARIABLE)
        + fake_provider.toml("claude", "anthropic", apiKeyEnv=KEY_VARIABLE)
    )
    return fake_provider


def card_body(provider="main", model=MODEL, rates=RATES, **fields):
    return {
        "provider": provider,
        "model": model,
        "inputUsdPerMillionTokens": rates[0],
        "outputUsdPerMillionTokens": rates[1],
        "overheadTokens": 1000,
        "expiresAt": (datetime.now(UTC) + timedelta(days=30)).isoformat(),
        "reason": "From the price list.",
        **fields,
    }


def make_card(admin, provider="main", model=MODEL, rates=RATES, **fields):
    """Review a card, as an admin of this process or of a real server, and return its id."""
    return _ask(admin, "POST", "/api/costs/price-cards", card_body(provider, model, rates, **fields))["id"]


def read_budget(member):
    return _ask(member, "GET", "/api/costs/provider-budget")


def set_budget(admin, usd):
    body = {"dailyLimitUsd": usd, "expectedRevision": read_budget(admin)["revision"], "reason": "For the test."}
    return _ask(admin, "PUT", "/api/costs/provider-budget", body)


def _ask(member, method, path, body=None):
    if callable(member.api):
        answer = member.api(method, path, json=body)
    else:
        answer = member.api.generic(method, path, json.dumps(body) if body else "", "application/json")
    assert answer.status_code < 300, answer.content
    return answer.json()
