"""A TCP relay on loopback that counts what its clients send, and can delay it."""

import contextlib
import queue
import socket
import threading
import time
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Relay(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port, round_trip=0):
        self.delay = round_trip / 2
        super().__init__(("127.0.0.1", 0), Handler)
        self.target, self.port, self.sent = port, self.server_address[1], 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseRequestHandler):
    def _deliver(self, waiting, sink):
        with contextlib.suppress(OSError):
            for due, data in iter(waiting.get, None):
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def _copy(self, source, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        waiting = queue.SimpleQueue()
        (sender := threading.Thread(target=self._deliver, args=(waiting, sink), daemon=True)).start()
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.server.sent += len(data) * (source is self.request)
                waiting.put((time.monotonic() + self.server.delay, data))
        waiting.put(None)
        sender.join()

    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.target)) as far:
            threading.Thread(target=self._copy, args=(far, self.request), daemon=True).start()
            self._copy(self.request, far)
