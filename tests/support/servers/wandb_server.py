"""Enough of W&B's GraphQL API, on loopback, for the real client."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class WandbServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.rows, self.events, self.pages = [], [], []
        self.config, self.summary, self.metadata, self.tags, self.name = {}, {}, None, [], "ab12"
        self.queries = []
        self.steps = None
        """Each row's `_step`, where that is not its index."""
        self.asked, self.answering = threading.Event(), threading.Event()
        self.answering.set()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that is killed mid-request is expected."""

    def reply(self, variables):
        steps = self.steps or range(len(self.rows))
        rows = [
            {"_step": step, "_timestamp": 1e9 + 3 * step, **row} for step, row in zip(steps, self.rows, strict=True)
        ]
        if "minStep" in variables:
            self.pages.append(variables["minStep"])
            rows = [row for row in rows if variables["minStep"] <= row["_step"] < variables["maxStep"]]
        address = f"{self.url}/wandb-metadata.json"
        file = {"id": "1", "name": "wandb-metadata.json", "url": address, "directUrl": address}
        files = [{"node": file | {"sizeBytes": len(json.dumps(self.metadata))}, "cursor": "1"}] * bool(self.metadata)
        run = {
            **dict.fromkeys(("id", "name"), "ab12"),
            "displayName": self.name,
            "config": json.dumps({key: {"value": value} for key, value in self.config.items()}),
            "summaryMetrics": json.dumps(self.summary),
            "systemMetrics": "{}",
            "fileCount": len(files),
            "files": {"edges": files, "pageInfo": {"__typename": "PageInfo", "endCursor": "1", "hasNextPage": False}},
            "state": "running",
            "tags": self.tags,
            "user": {"name": "n", "username": "u"},
            "sweepName": None,
            "historyKeys": {"lastStep": max(steps, default=-1)},
            "parquetHistory": {"liveData": rows[:1], "parquetUrls": []},
            "history": [json.dumps(row) for row in rows],
            "events": [json.dumps(row) for row in self.events],
        }
        known = (variables.get("name") or variables.get("run") or variables.get("runName") or "ab12") == "ab12"
        viewer = {"id": "1", "entity": "team", "username": "u", "name": "n", "teams": {"edges": []}}
        return {"data": {"viewer": viewer, "project": {"internalId": "1", "run": run if known else None}}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.queries.append(request.get("query", ""))
        self.server.asked.set()
        self.server.answering.wait()
        self.send(self.server.reply(request.get("variables") or {}))

    def do_GET(self):
        self.send(self.server.metadata)

    def send(self, data):
        body = json.dumps(data).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
