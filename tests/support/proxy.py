"""A network between `egbe` and a real server that loses answers."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx

from tests.support.serving import serving


@contextmanager
def lossy_proxy(server, loses_answer):
    """Yields its address. Every request reaches the server; `loses_answer(request, body)` picks those left hanging."""

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url, headers = server.url + self.path, dict(self.headers)
            answer = httpx.request(self.command, url, content=body, headers=headers, timeout=60)
            if not loses_answer(self, body):
                self.send_response(answer.status_code)
                self.end_headers()
                self.wfile.write(answer.content)

        do_GET = do_POST = forward  # noqa: N815

    with serving(HTTPServer(("127.0.0.1", 0), Proxy)) as proxy:
        yield f"http://127.0.0.1:{proxy.server_port}"
