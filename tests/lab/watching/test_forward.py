import json
import random
import socket
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from rlconsole.config.settings import load_config
from tests.support import RLCONSOLE, until
from tests.support.driving.screen import console

SERVER = """\
import http.server, sys
server = http.server.ThreadingHTTPServer((sys.argv[1], 0), http.server.SimpleHTTPRequestHandler)
print("INFO worker.py:1832 -- Started a local Ray instance. View the dashboard at "
      "\\x1b[1m\\x1b[32m127.0.0.1:%d \\x1b[39m\\x1b[22m" % server.server_port, flush=True)
server.serve_forever()
"""
DATA = random.Random(0).randbytes(1 << 20)


def serve(cluster, address="127.0.0.1"):
    job = cluster.submit(cluster.unique("board"), then=f"exec python3 {cluster.file(SERVER)} {address}")
    log = cluster.folder / f"slurm-{job}.out"
    until(lambda: log.exists() and "dashboard" in log.read_text())
    return job


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as answer:
        return answer.read()


@pytest.mark.parametrize(
    ("transport", "address"), [("openssh", "127.0.0.1"), ("asyncssh", "127.0.0.1"), ("local", "127.0.0.2")]
)
def test_a_port_on_the_nodes_loopback_is_reached_through_one_job_step_until_the_job_ends(alpha, address):
    job = serve(alpha, address)
    name = alpha.file(DATA).name
    with subprocess.Popen([*RLCONSOLE, "forward", f"alpha:{job}", "ray", "--json"], stdout=subprocess.PIPE) as command:
        try:
            said = json.loads(command.stdout.readline())
            assert said["url"].startswith("http://127.0.0.1:") and said["node"] == "alpha-n1"
            with ThreadPoolExecutor(3) as pool:
                assert list(pool.map(get, [f"{said['url']}/{name}"] * 3)) == [DATA] * 3
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.3", int(said["url"].rpartition(":")[2])))
            assert alpha.run("squeue", "-h", "-s", "-j", job, "-o", "%j").split().count("rlconsole") == 1
            alpha.run("scancel", job)
            assert command.wait(60) == 0
        finally:
            command.kill()


async def test_the_palette_opens_and_stops_a_forward_and_a_closed_port_is_named(alpha, folder, cli):
    job = serve(alpha)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        answer = cli("forward", f"alpha:{job}", port)
    assert answer.status == 1 and f"alpha-n1: nothing listens on port {port}" in answer.err
    assert "not a port" in cli("forward", f"alpha:{job}", "70000").err
    async with console(load_config(folder)) as screen:
        await screen.select(alpha.unique("board"))
        await screen.app.main.action_perform("forward")
        await screen.see("for its Ray dashboard")
        await screen.press("enter")
        await screen.see("leads to port")
        assert get(f"{screen.app.clipboard}/{alpha.file('hello').name}") == b"hello"
        await screen.press("escape")
        await screen.app.main.action_perform("forward")
        await screen.see("Stop http")
        await screen.press("down", "enter")
        await screen.wait(lambda: "rlconsole" not in alpha.run("squeue", "-h", "-s", "-j", job, "-o", "%j"))
