import shutil

import pytest
import yaml

from rlconsole.config.clusters import presets
from rlconsole.config.settings import load_config
from tests.support import ROOT


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("cluster_configs/a.yaml", "host: a\npoll_secs: 5", ["'poll_secs'", "'poll_seconds'"]),
        ("cluster_configs/a.yaml", "Host: a", ["'Host'", "'host'"]),
        ("cluster_configs/a.yaml", "host: a\ntransport: opnssh", ["'transport'", "'openssh'"]),
        ("cluster_configs/a.yaml", "host: a\npoll_seconds: 30s", ["'poll_seconds'", "a number"]),
        ("cluster_configs/a.yaml", "host: a\npoll_seconds: .nan", ["'poll_seconds'", "above 0"]),
        ("cluster_configs/a.yaml", "host: -oProxyCommand=x", ["'host'"]),
        ("cluster_configs/a.yaml", "", ["'host' is missing"]),
        ("cluster_configs/a.yaml", "host:a", ["a space after the colon"]),
        ("cluster_configs/a.yaml", "host: a\nhost: b", ["line 2", "twice"]),
        ("config.yaml", "publish:\n  hub: {knd: folder}", ["'publish.hub.knd'", "'kind'"]),
        ("config.yaml", "keys:\n\tquit: Q", ["line 2"]),
        ("config.yaml", b"theme: caf\xe9", ["UTF-8"]),
        ("config.yaml", "version: 2", ["Upgrade"]),
        ("config.yaml", "theme: !!python/name:os.system", ["not valid YAML"]),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(cli, folder, name, text, words):
    path = write(folder, name, text)
    answer = cli("jobs", "--json")
    assert answer.status == 2
    assert all(word in answer.err and word in answer.json["error"] for word in [str(path), *words])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_are_read(folder, encoding):
    write(folder, "cluster_configs/a.yml", "\r\nhost: a\r\npoll_seconds: 45\r\n".encode(encoding))
    assert [(one.host, one.poll_seconds) for one in load_config(folder).clusters] == [("a", 45)]


def test_presets_are_inactive_until_added_and_are_never_overwritten(cli, folder, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert sorted(presets()) == ["euler", "jupiter", "leonardo", "perlmutter", "ucr-hpcc"]
    assert load_config(folder).clusters == ()
    assert cli("jobs").status == 2

    assert cli("cluster", "add", "euler", "--user", "me").status == 0
    assert cli("cluster", "add", "euler", "--host", "elsewhere").status == 1
    assert cli("cluster", "add", "../up").status == 2
    assert [(one.name, one.host) for one in load_config(folder).clusters] == [("euler", "me@euler.ethz.ch")]


def test_the_flag_wins_over_the_variable(cli, home, monkeypatch):
    monkeypatch.setenv("RLCONSOLE_CONFIG", str(home / "variable"))
    assert cli("cluster", "add", "local", "--json").json["path"].startswith(str(home / "variable"))
    assert (
        cli("--config", home / "flag", "cluster", "add", "local", "--json").json["path"].startswith(str(home / "flag"))
    )


def test_shipped_yaml_has_no_comments():
    for path in [*ROOT.glob("themes/*"), *ROOT.glob("cluster_configs/*"), *ROOT.glob("rlconsole/**/*.yaml")]:
        text = path.read_text()
        for token in reversed(list(yaml.scan(text))):
            text = text[: token.start_mark.index] + text[token.end_mark.index :]
        assert "#" not in text, path
