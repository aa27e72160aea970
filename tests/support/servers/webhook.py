import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.refusals.pop(0) if self.server.refusals else 200
        if self.headers["User-Agent"].startswith("Python-urllib"):  # as Discord does
            status = 403
        if status == 200:
            self.server.received.append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.received, self.refusals = [], []
        self.url = f"http://127.0.0.1:{self.server_port}/secret-path"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def about(self, name):
        return [(body["event"], body["rule"]) for body in self.received if body["name"] == name]
