import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest


@pytest.fixture
def api(prefect_url):
    return lambda path, **body: (
        httpx.post(f"{prefect_url}/{path}", json=body, trust_env=False, timeout=60).raise_for_status().json()
    )


@pytest.fixture
def webhook():
    """Its address, and what it was sent. Below it, `/broken` fails, and `/301` and so on redirect to it."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            content, last = (
                json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                self.path.rpartition("/")[2],
            )
            received.extend([content] * (not last.isdecimal()))
            self.send_response(int(last) if last.isdecimal() else 500 if "broken" in self.path else 200)
            self.send_header("Location", "/hook")
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", received
        server.shutdown()
