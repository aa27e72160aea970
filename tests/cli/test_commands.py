import pkgutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import RLCONSOLE, ROOT


@pytest.mark.parametrize(
    ("words", "fix"),
    [
        (["jbos"], "'jobs'"),
        (["metrics"], "--help"),
        (["logs", "x", "-n", "many"], "whole number"),
        (["--config", "/no/such", "jobs"], "--config"),
    ],
)
def test_bad_usage_exits_2_with_one_json_object(cli, words, fix):
    answer = cli(*words, "--json")
    assert answer.status == 2
    assert fix in answer.json["error"]


def test_logs_prints_the_end_as_plain_text(cli, home):
    (home / "a.out").write_bytes(b"one\n\x1b[31mtwo\x1b[0m\x1b]0;x\x07\nthree \x9b\nfour")
    assert cli("logs", home / "a.out", "-n", "3").out == "two\nthree \ufffd\nfour\n"
    assert cli("logs", home / "a.out", "--grep", "o !two", "--json").json["lines"] == ["one", "four"]


def test_logs_follows_a_file_through_a_truncation(home):
    path = home / "a.out"
    path.write_text("first\nhal")
    with subprocess.Popen([*RLCONSOLE, "logs", "-f", path], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "first\n"
            with path.open("a") as file:
                file.write("f\n")
            assert process.stdout.readline() == "half\n"
            path.write_text("new\n")
            assert process.stdout.readline() == "new\n"
        finally:
            process.terminate()


def test_no_command_imports_a_slow_library_before_it_needs_it():
    modules = [found.name for found in pkgutil.walk_packages([str(ROOT / "rlconsole" / "cli")], "rlconsole.cli.")]
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    slow = "textual asyncssh wandb plotext numpy pyarrow matplotlib supabase huggingface_hub".split()
    assert "rlconsole.fleet" in imported
    assert not set(slow) & set(imported)


def test_commands_import_neither_textual_nor_ssh(home):
    (home / "a.out").write_text("text\n")
    imported = subprocess.run(
        [sys.executable, "-X", "importtime", *RLCONSOLE[1:], "logs", home / "a.out"], capture_output=True, text=True
    )
    assert "rlconsole.fleet" in imported.stderr
    assert not {"textual", "asyncssh", "wandb", "plotext"} & set(imported.stderr.split())


def test_the_wheel_holds_the_themes_and_presets(home):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home / "dist"], cwd=ROOT, check=True
    )
    zipfile.ZipFile(next((home / "dist").iterdir())).extractall(home / "site")
    script = "from rlconsole.config.paths import *; print(*shipped('themes').glob('../*/*'), sep='\\n')"
    found = subprocess.check_output([sys.executable, "-c", script], cwd=home / "site", text=True).split()
    assert {
        f"{home}/site/rlconsole/data/themes/../{name}.yaml" for name in ("themes/dark", "cluster_configs/euler")
    } <= set(found)
