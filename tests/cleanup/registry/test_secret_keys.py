"""Supabase's `sb_secret_` keys, behind a gateway that swaps a known one for the service role, as Supabase's does."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from rlconsole.errors import Refused
from tests.support.servers.registry_rows import ME, OTHER, mine

KEY = "sb_secret_" + "k3y" * 10


@pytest.fixture
def gateway(lab, use):
    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            reply = httpx.Response(401, json={"message": "Invalid API key"})
            if self.headers["apikey"] == KEY:
                headers = {name: self.headers[name] for name in ("Prefer", "Content-Type") if name in self.headers}
                headers |= {"apikey": lab.service_key, "Authorization": f"Bearer {lab.service_key}"}
                reply = httpx.request(self.command, lab.url + self.path, headers=headers, content=body, verify=False)
            self.send_response(reply.status_code)
            for name in {"content-type", "content-range"} & set(reply.headers):
                self.send_header(name, reply.headers[name])
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = do_PATCH = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        use({"SUPABASE_URL": f"http://127.0.0.1:{server.server_port}", "SUPABASE_SERVICE_ROLE_KEY": ""})
        yield
        server.shutdown()


@pytest.mark.parametrize("variable", ["SUPABASE_SERVICE_ROLE_KEY", "SUPABASE_SECRET_KEY"])
def test_a_secret_key_registers_and_removes_a_duplicate_that_nothing_refers_to(lab, gateway, use, model, variable):
    use({variable: KEY})
    free, used = lab.add_model(f"{model.repo}-a", ME), lab.add_model(f"{model.repo}-b", ME)
    lab.add_job(used, OTHER)
    registry = mine(lab)
    registry.check()
    assert lab.rows("models", id=registry.register(model))
    assert not registry.remove(free) and not lab.rows("models", id=free)
    assert registry.remove(used) and lab.rows("models", id=used)


def test_a_secret_key_that_the_server_does_not_know_is_refused_and_not_shown(lab, gateway, use):
    use({"SUPABASE_SECRET_KEY": f"{KEY}x"})
    with pytest.raises(Refused, match="401") as caught:
        mine(lab).check()
    assert KEY not in str(caught.value)
