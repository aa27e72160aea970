"""A folder that a live job leads into is not deleted."""

import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cleanup.checks.folder_use import how_it_names
from rlconsole.cli.workflows.cleanup import Terminal
from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.scripts.submissions import Submission
from rlconsole.probe.disk.ways_in import WaysIn
from tests.support import until
from tests.support.sites.cleanup_site import statuses


@pytest.fixture
def judge(home, monkeypatch):
    """How a job that works in ~/work leads into ~/runs/job-a, or into another folder of ~/runs."""
    for name in ("runs/job-a/exports/step_5", "runs/job-a2/exports", "runs/job-a_2", "work/flat", "data"):
        (home / name).mkdir(parents=True)
    (home / "work/best").symlink_to("../runs/job-a/exports/step_5")
    (home / "work/all").symlink_to(home / "runs")
    (home / "work/loop").symlink_to("loop")
    (home / "runs/job-a/data").symlink_to(home / "data")
    (home / "work/through").symlink_to(home / "runs/job-a/data")
    (home / "work/flat/model.safetensors").symlink_to(home / "runs/job-a/exports/step_5/model.safetensors")
    (home / "work/eval.yaml").write_text("model:\n  path: ../runs/job-a/exports/step_5\n")
    (home / "work/env.sh").write_text("source env.sh\nexport TOP=~/runs\n")
    (home / "work/models.txt").write_text("../runs/job-b/exports\n../runs/job-a/exports/step_5\n")
    (home / "work/score.py").write_text(f'model = load("{home}/runs/job-a/exports/step_5")\n')
    (home / "work/train.py").write_text(f'# not {home}/runs/job-a\nload("{home}/runs/job-a2", name="job-a")\n')
    monkeypatch.setenv("SCRATCH", str(home))

    def how(line="", script="", folder="job-a", task=""):
        job = Job(f"7{task}", "7", "evaluate", "PENDING", workdir=str(home / "work"), command="/x/run.sh")
        texts = [text.replace("RUNS", str(home / "runs")) for text in (line, script)]
        return how_it_names(Submission((job,), (texts[0],), texts[1]), WaysIn(home / "runs" / folder))

    return how


LEAD_IN = [
    "train trainer.resume_path=RUNS/job-a/checkpoints/global_step_5",
    "train ++trainer.resume_path='RUNS/job-a'",
    'eval --model="RUNS/job-a/"',
    "eval -mRUNS/job-a",
    "eval models=[/other,RUNS/job-a/exports]",
    """eval --json '{"path": "RUNS/job-a"}'""",
    "apptainer exec --bind /a:/a,RUNS/job-a:/model image",
    "eval file://RUNS/job-a/exports",
    "eval RUNS//./job-a2/../job-a",
    "eval ../runs/job-a/exports",
    "eval ~/runs/job-a",
    "eval path=~/runs/job-a",
    "eval $HOME/runs/job-a",
    'eval "${SCRATCH}"/runs/job-a',
    "eval $SLURM_SUBMIT_DIR/../runs/job-a",
    "eval $(pwd)/all/job-a",
    "eval $(realpath all)/job-a",
    "eval best",
    "eval all/job-a/not/there/yet",
    "eval through/set-1",
    "eval --model flat",
    "eval --config eval.yaml",
    "source env.sh; eval $TOP/job-a",
    "cd RUNS && eval job-a/exports",
    "cd ..\ncd runs\neval job-a",
    'bash -c "cd RUNS; eval job-a"',
    "srun --chdir=RUNS eval job-a",
    "TOP=RUNS\nNAME=job-a\neval $TOP/${NAME}/exports",
    "eval RUNS/${NAME:-job-a}",
    "eval ${TOP:-$SCRATCH/runs}/job-a",
    "eval $NOT_KNOWN/job-a/exports/step_5",
    "eval RUNS/job-a/exports/step_$NOT_KNOWN",
    "for name in job-b job-a; do eval RUNS/$name; done",
    "NAMES=(\n job-b\n job-a\n)\neval RUNS/${NAMES[$SLURM_ARRAY_TASK_ID]}",
    "eval RUNS/job-{b,a}/exports",
    "eval RUNS/*/exports/step_*",
    "eval \\\n  RUNS/job-a",
    "#SBATCH --output=RUNS/job-a/%A_%a.out",
    "echo it's\neval > RUNS/job-a/scores.txt",
    "eval $(git rev-parse --show-toplevel)/runs/job-a/exports",
    "TOP=`git rev-parse --show-toplevel`\neval $TOP/runs/job-a/exports",
    'TOP="$(cd "$(dirname "$0")/.." && pwd)"\neval $TOP/runs/job-a/exports',
    "cd $(dirname $0)/sub; eval ../../runs/job-a/exports",
    "eval /scratch/$(whoami)/runs/job-a/exports",
    "eval $(ls -d RUNS/job-a/exports/* | tail -1)",
    ": ${NAME:=job-a}\neval RUNS/$NAME",
    "eval $(sed -n ${SLURM_ARRAY_TASK_ID}p models.txt)",
    "python score.py",
]
LEAD_ELSEWHERE = [
    "eval RUNS/job-a2/exports RUNS/job-a_2 RUNS/job-a.bak RUNS/old-job-a /other/RUNS/job-a",
    "eval RUNS job-a acme/job-a run_name=job-a",
    "eval all/job-a2 loop/x ~nobody-here/x",
    "# eval RUNS/job-a",
    "cd RUNS\n#SBATCH --job-name=job-a\nsrun -J job-a eval job-a2",
    "cd RUNS\ncase $1 in *) ;; esac",
    "NAME=job-a2\neval RUNS/$NAME",
    "eval RUNS/$NOT_KNOWN/exports $NOT_KNOWN/job-a/not-there",
    "eval RUNS/job-b*/exports",
    "eval ~/data",
    "eval RUNS/$(date +%F)/exports $(dirname $0)/job-a2/exports RUNS/job-$((1 + 2))",
    "python train.py",
]


def test_a_script_leads_in_by_any_spelling_of_a_path(judge):
    assert [script for script in LEAD_IN if not judge(script=script)] == []


def test_a_script_that_names_only_other_places_does_not_lead_in(judge):
    assert {script: how for script in LEAD_ELSEWHERE if (how := judge(script=script))} == {}


def test_the_submit_line_leads_in_alone_or_through_the_script(judge, home):
    assert judge("sbatch run.sh resume=RUNS/job-a/x") == f"its submit line leads to {home}/runs/job-a/x"
    assert judge("sbatch --wrap cd RUNS; eval job-a")
    assert judge("sbatch -p gpu run.sh 5 job-a", "eval RUNS/$2") == f"its script leads to {home}/runs/job-a"
    assert judge("sbatch --export=ALL,NAME=job-a run.sh", "eval RUNS/$NAME")
    assert not judge("sbatch run.sh job-a job-a2", "eval RUNS/$2")


def test_an_array_leads_in_if_one_of_its_tasks_does(judge):
    script = "eval RUNS/seed-$SLURM_ARRAY_TASK_ID"
    assert judge(script=script, folder="seed-900", task="_[1-1000]")
    assert not judge(script=script, folder="seed-900", task="_[1-899]")


@pytest.mark.parametrize(
    ("numbers", "inside", "outside"), [("$(seq 2 4)", "3", "1"), ("$(seq 4)", "1", "5"), ("{01..10}", "02", "11")]
)
def test_a_loop_leads_in_if_one_of_its_numbers_does(judge, numbers, inside, outside):
    script = f"for seed in {numbers}; do eval RUNS/seed-$seed; done"
    assert judge(script=script, folder=f"seed-{inside}")
    assert not judge(script=script, folder=f"seed-{outside}")


@pytest.mark.parametrize("folder", ["my run 2", "lr=1e-5,seed=1", "rl@v1:b"])
def test_a_folders_name_may_hold_what_parts_words(judge, folder):
    assert judge(f"sbatch run.sh resume=all/{folder}/x other", folder=folder)
    assert not judge(f"sbatch run.sh resume=all/{folder}0/x other", folder=folder)


SHELL = st.lists(
    st.sampled_from([*"$'\"{}()[]*~=/\\ \n\0,;#", "cd ", "X=", "$X", "${X:-", "..", "for X in "]) | st.text(max_size=3)
)


@given(SHELL)
def test_no_text_hides_a_plain_path_on_a_later_line(judge, words):
    assert judge(script="".join(words) + "\n\neval RUNS/job-a")


def kept(site, answer, *named, status=1):
    assert (answer.status, answer.json["complete"], statuses(answer)["delete"]) == (status, True, "failed"), answer.err
    assert site.log.exists() and [name for name in named if name not in answer.json["error"]] == []


def test_each_job_that_uses_the_folder_is_named_in_the_plan_and_blocks_the_deletion(site, home):
    resuming = site.enqueue("job-b", State="RUNNING", SubmitLine=f"sbatch job.sbatch trainer.resume_path={site.root}/x")
    (home / "eval.sh").write_text(f"#!/bin/sh\neval {site.policy}\n")
    held = site.enqueue("evaluate", Reason="JobHeldUser", Command=str(home / "eval.sh"))
    other = site.enqueue("job-c", SubmitLine=f"sbatch job.sbatch {site.root}2")
    retry = site.enqueue(site.job, WorkDir=str(site.root))
    plan = site.plan("--json")
    (warning,) = (text for text in plan.json["warnings"] if "in use" in text)
    assert (plan.status, [job in warning for job in (resuming, held, other, retry)]) == (0, [True, True, False, False])
    kept(site, site.clean(), f"{resuming} (job-b, RUNNING): its submit line", f"{held} (evaluate, PENDING): its script")
    assert site.publish().status == 0


def test_a_job_that_uses_the_staged_model_blocks_the_deletion(site):
    job = site.enqueue("serve", SubmitLine=f"sbatch job.sbatch {site.root.parent}/.rlconsole-staging/job-a-10")
    kept(site, site.clean(), job)


def test_a_job_that_is_submitted_while_the_question_waits_blocks_the_deletion(site, monkeypatch):
    def ask(terminal, question):
        if question.typed:
            site.enqueue("late", SubmitLine=f"sbatch job.sbatch {site.policy}")
        return question.typed or "yes"

    monkeypatch.setattr(Terminal, "ask", ask)
    kept(site, site.clean(), "late")


def test_a_worker_and_the_job_that_runs_the_cleanup_do_not_block_it(site, fleet, monkeypatch):
    line = f"sbatch --wrap rlconsole cleanup run {site.root}"
    site.enqueue("rlconsole-cleanup-0123456789", SubmitLine=line, WorkDir=str(fleet.config.state / "cleanups" / "x"))
    own = site.enqueue("tidy", State="RUNNING", SubmitLine=line)
    monkeypatch.setenv("SLURM_JOB_ID", own.partition(":")[2])
    assert site.clean().json["deleted"]


def wrap(site, command, first_lines):
    path = site.queue.folder / "bin" / command
    path.write_text(path.read_text().replace("\n", f"\n{first_lines}\n", 1))


@pytest.mark.parametrize("has_log", [True, False])
def test_silent_accounting_blocks_the_deletion_and_the_plan_says_so(site, has_log):
    if not has_log:
        site.log.rename(site.log.with_name("job-a.out"))  # no job's id is known
        site.log = site.log.with_name("job-a.out")
    wrap(site, "sacct", "echo 'sacct: error: Problem talking to the database: Connection refused' >&2; exit 1")
    flags = () if has_log else ("--logs", site.log)
    assert "accounting does not answer" in site.plan(*flags).out
    kept(site, site.clean(*flags), "accounting does not answer", status=3)


def test_a_script_that_cannot_be_read_blocks_the_deletion(site):
    job = site.enqueue("evaluate")
    wrap(site, "scontrol", "echo 'job script retrieval failed: Socket timed out on send/recv operation' >&2; exit 0")
    kept(site, site.clean(), f"cannot read what job {job.partition(':')[2]} runs", status=3)


def test_without_accounting_the_question_names_the_jobs_whose_arguments_are_not_told(site):
    job = site.enqueue("evaluate")
    wrap(site, "sacct", "echo 'Slurm accounting storage is disabled' >&2; exit 1")
    wrap(site, "scontrol", '[ "$1" = show ] && echo JobId=$3 && exit')
    answer = site.clean()
    assert answer.json["deleted"] and f"does not tell the arguments of {job}" in answer.err.partition("for good?")[2]


def test_each_script_is_fetched_once_however_often_the_queue_is_checked(site, home):
    jobs = [site.enqueue(name).partition(":")[2] for name in ("job-b", "job-c")]
    wrap(site, "scontrol", f'echo "$@" >> {home}/asked')
    assert site.clean().json["deleted"]
    assert (home / "asked").read_text().splitlines() == [f"write batch_script {job} -" for job in jobs]


def test_on_a_plain_host_a_process_that_names_the_folder_blocks_the_deletion(site, home, folder):
    marker = f"evaluation-in-{home.name}"
    host = {"transport": "local", "scheduler": "none", "processes": {"match": [marker]}}
    (folder / "cluster_configs" / "site.yaml").write_text(yaml.safe_dump(host))
    (home / "eval.json").write_text(json.dumps({"model": "experiments/job-a/job-a/exports"}))
    argv = [sys.executable, "-c", "import sys; sys.stdin.read()", marker, "--config=eval.json"]
    with subprocess.Popen(argv, cwd=home, stdin=subprocess.PIPE):
        until(lambda: "in use" in site.plan().out)
        kept(site, site.clean(), "eval.json")
    assert site.clean().json["deleted"]
