"""Real receivers on loopback: one for webhooks and one for email."""

import email.policy
import json
import socketserver
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from tests.support.serving import serving


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class WebhookHandler(BaseHTTPRequestHandler):
    """Answers with the server's next status, or as its path says: /moved, /silent, /drip or /endless."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append(Received(self.path, dict(self.headers), body))
        if self.path == "/silent":
            self.server.closing.wait()
            return
        self.send_response(307 if self.path == "/moved" else next(self.server.statuses, 200))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(b"thanks\x00\xff")
            while self.path in ("/drip", "/endless") and not self.server.closing.wait(0.05):
                self.wfile.write(b"x" * (1 if self.path == "/drip" else 100_000))

    def log_message(self, *args):
        pass


class MailHandler(socketserver.StreamRequestHandler):
    """Just enough of SMTP. It refuses every address that starts with "gone"."""

    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            command = line.upper()
            if command.startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(content, policy=email.policy.default))
            code = 550 if b"TO:<GONE" in command else 221 if command.startswith(b"QUIT") else 250
            self.wfile.write(b"%d done\r\n" % code)


@contextmanager
def receiving(server):
    server.received, server.closing = [], threading.Event()
    server.host = f"127.0.0.1:{server.server_address[1]}"
    with serving(server):
        try:
            yield server
        finally:
            server.closing.set()


@pytest.fixture
def receiver():
    with receiving(ThreadingHTTPServer(("127.0.0.1", 0), WebhookHandler)) as server:
        server.statuses, server.url = iter(()), f"http://{server.host}"
        yield server


@pytest.fixture
def smtp():
    with receiving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), MailHandler)) as server:
        yield server


@pytest.fixture
def inbox(smtp, settings):
    settings.EMAIL_ENABLED, settings.PUBLIC_URL = True, "https://egbe.example.com"
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = smtp.server_address
    return smtp.received


@pytest.fixture
def allow(tmp_path, monkeypatch):
    monkeypatch.setenv("EGBE_HOME", str(tmp_path))
    return lambda *hosts: (tmp_path / "server.toml").write_text(f"allowedHosts = {json.dumps(hosts)}")


@pytest.fixture
def add_webhook(admin, receiver, allow):
    allow(receiver.host)

    def add(path="/hook", **fields):
        answer = admin.api.post("/api/webhooks", {"url": receiver.url + path, **fields})
        assert answer.status_code == 201, answer.text
        return answer.json()

    return add
