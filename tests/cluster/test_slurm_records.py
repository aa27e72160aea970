import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.slurm import parse as records
from rlconsole.cluster.slurm.pending_reasons import why_waiting
from rlconsole.cluster.slurm.scripts import log_paths
from rlconsole.fleet.polling import job_history
from tests.support.attempts import job


@given(st.lists(st.text(), max_size=5))
def test_any_name_comes_back_whole(names):
    output = "site banner\n" + "".join(records.DELIMITER.join(["7", "7_1", name, "\n"]) for name in names)
    assert [row["Name"] for row in records.split_rows(output, ["JobID", "JobArrayID", "Name"])] == names


def test_a_cut_row_fails_the_poll_instead_of_dropping_a_job():
    with pytest.raises(ValueError, match="fields"):
        records.split_rows(f"7{records.DELIMITER}7{records.DELIMITER}", ["JobID", "JobArrayID", "Name"])


@given(st.lists(st.text(max_size=12) | st.from_regex(r"[%\d\\a-z:-]{0,12}", fullmatch=True), min_size=26, max_size=26))
def test_odd_fields_never_raise(cells):
    for parse, fields in [
        (records.from_squeue, records.SQUEUE_FIELDS),
        (records.from_sacct, [*records.SACCT_FIELDS, *records.NEWER_SACCT_FIELDS]),
    ]:
        row = dict(zip(fields, cells, strict=False)) | {fields[0]: "7", fields[1]: "7"}
        assert parse(row).id == "7"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("5", 300), ("5:07", 307), ("1:02:03", 3723), ("2-03", 183600), ("1-00:00:00", 86400), ("UNLIMITED", None)],
)
def test_durations(text, seconds):
    assert records.parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("pattern", "path"),
    [("%b.%r.%S", "/work/3.2.sXY"), ("%4a-%A-%j", "/work/0013-5-9"), ("/logs/%x", "/logs/%j"), ("%N", None)],
)
def test_log_codes_that_the_lab_is_too_old_for(pattern, path):
    assert log_paths.expand(pattern, job(9, id="5_13", name="%j", restarts=2), "sXY") == path


@pytest.mark.parametrize(
    ("line", "stdout"),
    [
        ("sbatch run.sh -o not-sbatchs", "/work/from script"),
        ("sbatch -J x --output=given.log run.sh", "/work/given.log"),
        ("sbatch --parsable -o given.log run.sh", "/work/given.log"),
        ("", "/work/from script"),
    ],
)
def test_a_forgotten_log_is_worked_out_from_the_submission(line, stdout):
    script = '#!/bin/sh\r\n#SBATCH -o "from script" # why\r\nsrun x\r\n#SBATCH -o too-late\r\n'
    assert log_paths.guess(job(1, submit_line=line), script)[0] == stdout


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("QOSMaxGRESPerUser", "your limit"),
        ("ReqNodeNotAvail, Reserved for maintenance", "maintenance"),
        ("Novel", "Novel"),
    ],
)
def test_pending_reasons_are_plain_words(reason, words):
    assert words in why_waiting(job(1, "PENDING", reason=reason))


def test_an_unknown_state_has_not_ended():
    assert not job(1, "EXPEDITING").has_ended


def test_a_dependency_is_remembered_after_slurm_drops_it():
    (merged,) = job_history.with_queue([job(2, "PENDING", after="afterany:1")], [job(2)])
    assert merged.after == "afterany:1"


def test_an_id_that_comes_round_again_is_another_job():
    old = job(1, "COMPLETED")
    assert job_history.with_queue([old], [job(1, start=9000)])[0].key != old.key
    assert job_history.with_queue([old], [job(1, start=9000, restarts=1)])[0].key == old.key


def test_accounting_cannot_end_a_job_that_is_in_the_queue_or_newer():
    live = job(1, start=9000)
    for queued in ({live.key}, set()):
        assert job_history.with_accounting([live], queued, [job(1, "FAILED")], 9999) == []
    assert job_history.with_accounting([live], {live.key}, [job(1, "FAILED", start=9000)], 9999) == [live]


def test_a_job_that_only_accounting_calls_running_is_unknown():
    assert job_history.with_accounting([], set(), [job(1)], 9999)[0].state == "UNKNOWN"
