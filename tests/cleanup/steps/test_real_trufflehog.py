"""Against the program that RLCONSOLE_TRUFFLEHOG names. It is run with verification and updates off."""

import bz2
import gzip
import lzma
import os
import tarfile
import zipfile

import pytest

from rlconsole.errors import UserError
from rlconsole.redaction.redactor import Redactor

# Made up, and of a kind that only trufflehog knows.
TOKEN = "glpat-" + "d4Pk7Lg92bNe0QjM6hc3"
LINE = f"gitlab remote {TOKEN}\n".encode()


@pytest.fixture(autouse=True)
def real_trufflehog(tmp_path, monkeypatch):
    if not (program := os.environ.get("RLCONSOLE_TRUFFLEHOG")):
        pytest.skip("RLCONSOLE_TRUFFLEHOG names no trufflehog")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "trufflehog").symlink_to(os.path.abspath(program))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


def write_every_kind(folder, data):
    folder.mkdir()
    (folder / "empty.err").touch()
    (folder / "a.log").write_bytes(data)
    for suffix, module in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        (folder / f"a.log.{suffix}").write_bytes(module.compress(data))
    (folder / "cut.log.gz").write_bytes(gzip.compress(data)[:-8])
    with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("empty", "")
        archive.writestr("a.log", data)
    with tarfile.open(folder / "a.tgz", "w:gz") as tar:
        for name in ("empty.err", "a.log.gz"):
            tar.add(folder / name, name)
    return {str(path) for path in folder.iterdir() if path.name != "empty.err"}


def test_real_trufflehog_passes_empty_and_compressed_files(home, cli):
    write_every_kind(home / "run", b"step 1\n")
    answer = cli("scan", "--json", home / "run")
    assert (answer.status, answer.json["scanners"]) == (0, ["patterns", "trufflehog"])


def test_real_trufflehog_finds_a_token_inside_each_kind_of_archive(home, cli):
    files = write_every_kind(home / "run", LINE)
    answer = cli("scan", "--json", home / "run")
    assert (answer.status, {finding["location"] for finding in answer.json["findings"]}) == (1, files)
    assert TOKEN not in answer.out + answer.err


def test_real_trufflehog_that_cannot_read_a_file_fails_the_scan(home):
    with pytest.raises(UserError, match=r"logged an error|failed with status"):
        Redactor().learn([home / "missing.log"])


def test_real_trufflehog_gives_the_same_answer_every_time(home):
    (home / "a.log").write_bytes(LINE)
    for _ in range(15):
        redactor = Redactor()
        redactor.learn([home / "a.log"])
        assert redactor.text(TOKEN, "") == "<redacted:trufflehog_gitlab>"


def test_real_trufflehog_lets_a_cleanup_with_an_empty_log_finish(site):
    site.log.with_suffix(".err").touch()
    (site.policy / "eval.log.gz").write_bytes(gzip.compress(LINE))
    site.log.write_bytes(LINE + site.log.read_bytes())
    answer = site.publish()
    assert (answer.status, answer.json["complete"]) == (0, True), answer.err
    assert site.published[f"training_logs/{site.log.stem}.err"] == b""
    assert TOKEN not in repr(site.published)
    assert gzip.decompress(site.published["eval.log.gz"]) == b"gitlab remote <redacted:trufflehog_gitlab>\n"
