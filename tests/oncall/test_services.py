import email
import email.policy
import json
import socketserver
import subprocess
import threading
import time

import pytest
import yaml

from rlconsole.config.parts.oncall import AlertService, AlertSettings
from rlconsole.oncall import apprise_subprocess, channels
from rlconsole.oncall.incidents import Delivery, Incident

TOKEN = "s3cr3t" * 6


class Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 loopback\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                message = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(message, policy=email.policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@pytest.fixture
def mail():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Mail) as server:
        server.received = []
        server.url = f"mailto://127.0.0.1:{server.server_address[1]}?from=rl@lab.example&to=me@lab.example"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def push_url(webhook):
    return f"ntfy://127.0.0.1:{webhook.server_port}/{TOKEN}?mode=private"


def configure(folder, **alerts):
    (folder / "config.yaml").write_text(yaml.safe_dump({"alerts": alerts}))


def test_a_test_goes_through_every_channel_and_no_argument_list_holds_a_token(cli, folder, webhook, mail, monkeypatch):
    started = []
    monkeypatch.setattr(
        subprocess, "run", lambda argv, real=subprocess.run, **more: started.append(argv) or real(argv, **more)
    )
    monkeypatch.setenv("PHONE", push_url(webhook))
    configure(folder, webhooks=[{"url": webhook.url}], services=[{"url": mail.url}, {"url_variable": "PHONE"}])
    answer = cli("alerts", "--test")
    assert (answer.status, answer.out.count("sent")) == (0, 3)
    header, *rows = (line.split() for line in answer.out.splitlines())
    assert (header, rows[-1]) == (["CHANNEL", "VIA", "RESULT"], ["services[1]", "$PHONE", "sent"])
    assert ["This is a test" in body["message"] for body in webhook.received] == [True, True]
    (letter,) = mail.received
    assert (letter["To"], "This is a test" in letter.get_body(("plain",)).get_content()) == ("me@lab.example", True)
    assert (len(started), TOKEN in f"{started}{answer}") == (2, False)


def test_a_channel_that_fails_is_named_by_its_key_and_never_by_its_address(cli, folder, webhook):
    webhook.refusals += [403]
    services = [{"url": push_url(webhook)}, {"url": f"nosuch://{TOKEN}"}, {"url_variable": "UNSET"}]
    configure(folder, services=services)
    answer = cli("alerts", "--test", "--json")
    assert (answer.status, TOKEN in answer.out + answer.err) == (1, False)
    assert {channel["name"]: channel["error"] for channel in answer.json["channels"]} == {
        "services[0]": "the service ntfy answered 403",
        "services[1]": "the service nosuch has an address that apprise does not understand",
        "services[2]": "$UNSET does not hold a service's address",
    }


@pytest.mark.parametrize(
    ("alerts", "said"),
    [
        ({}, "it names nowhere to send an alert"),
        ({"services": [{"url": TOKEN}]}, "'alerts.services[0].url' is not an address"),
        ({"services": [{"url_variable": f"discord://1/{TOKEN}"}]}, "is not a variable's name"),
        ({"services": [f"discord://1/{TOKEN}"]}, "'alerts.services[0]' must be a mapping"),
    ],
)
def test_a_wrong_service_names_its_file_and_key_without_its_token(cli, folder, alerts, said):
    configure(folder, **alerts)
    answer = cli("alerts", "--test")
    assert (answer.status, "config.yaml" in answer.err, TOKEN in answer.err) == (2, True, False)
    assert said in answer.err


def test_a_service_that_hangs_is_given_up_on(monkeypatch):
    monkeypatch.setattr(channels, "SECONDS", 0.2)
    with socketserver.TCPServer(("127.0.0.1", 0), Mail) as deaf:
        service = AlertService(f"ntfy://127.0.0.1:{deaf.server_address[1]}/{TOKEN}?mode=private")
        ((_, error),) = channels.try_each(AlertSettings(services=(service,)))
    assert error == "the service ntfy did not answer (no end in time)"


@pytest.mark.parametrize("url", [f"discord://{'1' * 24}/{TOKEN}", f"workflows://127.0.0.1:443/{'a' * 32}/{TOKEN}"])
def test_a_log_cannot_mention_anyone_or_draw_a_link_in_discord_or_teams(url, webhook, monkeypatch):
    """These speak only HTTPS to their own hosts, so what apprise would send is turned to loopback."""
    requests = pytest.importorskip("requests")

    def to_loopback(session, request, real=requests.Session.send, **more):
        request.url = webhook.url
        return real(session, request, **more | {"proxies": {}})

    def in_this_process(argv, input, **_):
        return subprocess.CompletedProcess(argv, bool(apprise_subprocess.send(**json.loads(input))), b"")

    monkeypatch.setattr(requests.Session, "send", to_loopback)
    monkeypatch.setattr(subprocess, "run", in_this_process)
    message = "@everyone <@123> <at>boss</at> [click](https://lab.example)"
    incident = Incident(1, "k", "site", "failed", "r", "[a](b)", "7", message, "", False, time.time(), *[None] * 4)
    (channel,) = channels.configured(AlertSettings(services=(AlertService(url),))).values()
    assert channel.send(Delivery(1, "fired", "c", 0, incident)) is None
    sent = json.dumps(webhook.received, ensure_ascii=False)
    assert "boss" in sent
    assert [text for text in ("@everyone", "<@123>", "<at>", "[click](") if text in sent] == []


@pytest.mark.parametrize(
    ("event", "title"),
    [
        ("fired", "rlconsole: walk stalled"),
        ("cleared", "rlconsole: cleared, walk stalled"),
        ("test", "rlconsole: test"),
    ],
)
def test_a_title_alone_tells_good_news_from_bad(webhook, event, title):
    incident = Incident(1, "key", "site", "stalled", "site:1", "walk", "1", "no step", "", False, 0, *[None] * 4)
    (channel,) = channels.configured(AlertSettings(services=(AlertService(push_url(webhook)),))).values()
    assert channel.send(Delivery(1, event, "phone", 0, incident)) is None
    assert [body["title"] for body in webhook.received] == [title]
