import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

KEY = "a-key-that-must-not-leak"


@pytest.fixture
def endpoint(monkeypatch):
    """A chat endpoint on loopback. `reply` maps a request to a content, or to a whole answer."""
    state = SimpleNamespace(requests=[], reply=None, key=KEY)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.requests.append(request)
            reply = state.reply(request)
            reply = reply if isinstance(reply, dict) else {"content": reply}
            time.sleep(reply.get("wait", 0))
            message = {"content": reply.get("content"), "refusal": reply.get("refusal")}
            choice = {"message": message, "finish_reason": reply.get("finish", "stop")}
            body = json.dumps(reply.get("body", {"choices": [choice]})).encode()
            self.send_response(reply.get("status", 200))
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "0.01")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # a client that has timed out
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    state.url = f"http://127.0.0.1:{server.server_port}/v1"
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    yield state
    server.shutdown()
