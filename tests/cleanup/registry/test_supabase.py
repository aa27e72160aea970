"""The registry as a server: keys, row-level security and outages."""

import gc
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rlconsole.cleanup.registry import open_registry, supabase
from rlconsole.cleanup.registry.supabase import SupabaseTables
from rlconsole.config.parts.publish import RegistrySettings
from rlconsole.errors import Refused, Unreachable
from tests.support.servers.registry import VARIABLES
from tests.support.servers.registry_rows import ME, OTHER, mine

KEY = "not-a-real-key-0123"


def hosted():
    return open_registry(RegistrySettings("supabase"))


def test_an_unknown_table_on_the_server_blocks_the_removal(lab, name):
    lab.add("leaderboard", model_id=(row := lab.add_model(name, ME)))
    assert "leaderboard" in mine(lab).remove(row)


@pytest.mark.parametrize("kind", ["user", "anon", "opaque"])
def test_a_key_that_may_not_see_every_row_removes_nothing(lab, use, name, kind):
    lab.add_job(row := lab.add_model(name, ME), OTHER)
    use(lab.environment({"user": lab.user_key(ME), "anon": lab.anon_key, "opaque": "sb_secret_unknown"}[kind]))
    [duplicate] = mine(lab).duplicates(name)
    assert not duplicate.referrers and "row-level security" in duplicate.blocked
    assert mine(lab).remove(row) == duplicate.blocked


def test_writes_that_are_denied_in_silence_are_noticed(lab, use, model, monkeypatch):
    row = lab.add_model(model.repo, OTHER)
    use(lab.environment(lab.user_key(ME)))
    monkeypatch.setattr(SupabaseTables, "sees_every_row", lambda self: True)
    registry = open_registry(lab.settings(ME, OTHER))
    assert "did not let" in registry.remove(row)
    with pytest.raises(Refused, match="did not take the write"):
        registry.register(model)


def test_a_users_key_can_register(lab, use, model):
    use(lab.environment(lab.user_key(ME)))
    mine(lab).check()
    assert mine(lab).register(model) == mine(lab).register(model)


def test_a_key_that_cannot_write_is_refused_and_not_shown(lab, use, model):
    for key in ("", lab.anon_key, lab.key(role="service_role", exp=1), lab.service_key[:-8], f"{KEY}\n{KEY}"):
        use(lab.environment(key))
        for action in (mine(lab).check, lambda: mine(lab).register(model)):
            with pytest.raises(Refused, match="SUPABASE_SERVICE_ROLE_KEY") as caught:
                action()
            assert "eyJ" not in str(caught.value) and KEY not in str(caught.value)


def test_the_secrets_file_is_parsed_and_not_run(lab, use, home):
    lines = [f"touch {home}/ran", f"export SUPABASE_URL='{lab.url}/'", f"SUPABASE_SERVICE_ROLE_KEY={lab.service_key} #"]
    (home / "keys.env").write_text("\r\n".join([*lines, "# SUPABASE_URL=old"]))
    use(dict.fromkeys(VARIABLES, "") | {"DC_AGENT_SECRET_ENV": "~/keys.env"})
    hosted().check()
    assert hosted().where == lab.url and not (home / "ran").exists()
    use({"SUPABASE_URL": f"{lab.url}/another-project"})
    with pytest.raises(Refused, match="SUPABASE_SERVICE_ROLE_KEY is not set"):
        hosted().check()


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({}, "SUPABASE_URL is not set"),
        ({"DC_AGENT_SECRET_ENV": "~/missing"}, "cannot be read"),
        ({"SUPABASE_URL": KEY, "SUPABASE_ANON_KEY": KEY}, "not an address"),
    ],
)
def test_missing_settings_are_named(use, variables, cause):
    use(variables)
    with pytest.raises(Refused, match=cause):
        hosted().check()
    assert hosted().where == "Supabase"


@pytest.fixture
def port(use):
    """Where the registry is said to be. Nothing listens yet."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        use({"SUPABASE_URL": f"http://127.0.0.1:{held.getsockname()[1]}", "SUPABASE_SERVICE_ROLE_KEY": KEY})
        yield held


@pytest.mark.parametrize("hanging", [False, True])
def test_a_server_that_is_down_or_hangs_is_an_outage(port, monkeypatch, hanging):
    monkeypatch.setattr(supabase, "TIMEOUT_SECONDS", 0.1)
    if hanging:
        port.listen()
    with pytest.raises(Unreachable, match="did not answer"):
        hosted().remove("1")


@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        *((status, f'{{"message": "about {KEY}"}}', Unreachable) for status in (429, 500, 503)),
        *((200, body, Unreachable) for body in ("<html>Sign in</html>", "[]", "")),
        (401, f'{{"message": "bad key {KEY}"}}', Refused),
        (404, '{"code": "PGRST205", "message": "no such table"}', Refused),
    ],
)
def test_a_bad_reply_is_never_taken_for_no_rows(use, status, body, error):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        use({"SUPABASE_URL": f"http://127.0.0.1:{server.server_port}", "SUPABASE_SERVICE_ROLE_KEY": KEY})
        try:
            with pytest.raises(error) as caught:
                hosted().duplicates("org/job")
        finally:
            server.shutdown()
    assert KEY not in str(caught.value)


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # httpcore leaves its socket open if the handshake fails
def test_requests_go_to_the_socks_proxy(port, use, monkeypatch):
    monkeypatch.setattr(supabase, "TIMEOUT_SECONDS", 5)
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor() as pool:
        proxy.settimeout(60)
        use({"ALL_PROXY": f"socks5h://127.0.0.1:{proxy.getsockname()[1]}"})
        attempt = pool.submit(hosted().check)
        with proxy.accept()[0] as client:
            assert client.recv(100)[0] == 5
            client.sendall(b"not SOCKS")
        assert isinstance(attempt.exception(), Unreachable)
    del attempt
    gc.collect()
