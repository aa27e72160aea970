"""Tokens in names, in colour and in archives, through a whole cleanup."""

import gzip
import json
import zipfile

from rlconsole.demo.trials import write_trial
from tests.support.runs.finished_run import rows, tree
from tests.support.sites.cleanup_site import Site

BODY = "Zq7" * 12
TOKEN, OTHER = "hf_" + BODY, "hf_" + BODY[::-1]
COLOURED = f"\x1b[01;31m\x1b[Khf_\x1b[m\x1b[K{BODY}"


def leaks(site, home, *answers):
    """The places that still hold a token: on the hub, in the registry, in a message, or in rlconsole's records."""
    places = {**tree(site.hub), **tree(home / ".local"), "rows": rows(site.traces), "said": answers}
    places["registry"] = (home / "registry.db").read_bytes()
    return [name for name, held in places.items() if "Zq7Zq7" in f"{name} {held!r}" or "7qZ7qZ" in f"{name} {held!r}"]


def test_no_token_in_a_name_or_in_colour_is_published_or_recorded(site, home):
    for token in (TOKEN, OTHER):
        (site.policy / f"notes-{token}.txt").write_text(token[3:6])
    (site.policy / TOKEN).mkdir()
    (site.policy / TOKEN / "a.txt").write_text("in a folder")
    (site.log.parent / f"{site.job}_99_{TOKEN}.out").write_text(f"found {COLOURED}\n")
    (site.root / f"{TOKEN}.md").write_text("not published")
    write_trial(site.trials, 50, says=f"{COLOURED} {json.dumps({'out': COLOURED})}")
    min(site.trials.iterdir()).rename(site.trials / f"task-{TOKEN}")
    (site.trials / OTHER / "agent").mkdir(parents=True)
    (site.trials / "eval_sessions" / TOKEN).mkdir(parents=True)
    write_trial(site.trials / "eval_sessions" / TOKEN, 51)

    first = site.publish()
    assert first.json["complete"], first.err
    assert "notes-<redacted:huggingface_token>.txt" in first.err
    assert leaks(site, home, first, site.plan(), site.plan("--json")) == []
    published = site.published
    assert published["redacted-huggingface_token/a.txt"] == b"in a folder"
    assert {published[f"notes-redacted-huggingface_token{mark}.txt"] for mark in ("", ".2")} == {b"Zq7", b"7qZ"}
    last = site.clean()
    assert (last.json["deleted"], site.published, leaks(site, home, last)) == (True, published, [])


def test_a_shard_with_a_token_in_its_name_stops_the_cleanup(site):
    index = site.policy / "model.safetensors.index.json"
    shard = min(site.policy.glob("*.safetensors"))
    index.write_text(index.read_text().replace(shard.name, f"{TOKEN}.safetensors"))
    shard.rename(site.policy / f"{TOKEN}.safetensors")
    answer = site.publish()
    assert (answer.status, "its name holds a secret" in answer.err, site.published) == (1, True, {})
    assert BODY not in answer.out + answer.err


def test_a_token_in_the_runs_own_name_reaches_no_repo_or_row(home, folder, cli):
    site = Site(home, folder, cli, job=f"job-{TOKEN}")
    refused = site.publish()
    assert (refused.status, "--model-repo" in refused.err, tree(site.hub)) == (1, True, {})
    site.model, site.dataset = "acme/model", "acme/traces"
    answer = site.publish("--model-repo", site.model, "--trace-repo", site.dataset)
    assert answer.json["complete"], answer.err
    assert [place for place in leaks(site, home, refused, answer) if not place.startswith("state/")] == []


def test_a_compressed_log_is_redacted_and_a_clean_archive_is_left_as_it_is(site):
    (site.policy / "eval.log.gz").write_bytes(gzip.compress(f"key {TOKEN}\n".encode()))
    with zipfile.ZipFile(site.policy / "clean.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", "clean")
    assert site.publish().json["complete"]
    assert gzip.decompress(site.published["eval.log.gz"]) == b"key <redacted:huggingface_token>\n"
    assert site.published["clean.zip"] == (site.policy / "clean.zip").read_bytes()


def test_an_archive_with_a_token_stops_the_cleanup(site, cli):
    with zipfile.ZipFile(site.policy / "code.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../.env", f"HF_TOKEN={TOKEN}\n")
    answer = site.publish()
    assert (answer.status, "inside an archive" in answer.err, site.published) == (1, True, {})
    assert cli("scan", site.policy / "code.zip").status == 1
    (site.policy / "code.zip").write_bytes(b"PK\x03\x04 and nothing that can be read")
    assert cli("scan", site.policy / "code.zip").status == 2
