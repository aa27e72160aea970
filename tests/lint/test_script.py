import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.lint.script import check
from tests.support.texts.job_scripts import BROKEN, CORRECT


def rules(text):
    return [finding.rule for finding in check(text)]


def test_a_correct_script_has_no_findings():
    assert check(CORRECT) == []


def test_each_finding_has_its_line():
    assert [(finding.line, finding.rule) for finding in check(BROKEN)] == [
        (5, "unguarded-ls"),
        (5, "checkpoint-sort"),
        (7, "maniskill-cpu-backend"),
        (7, "maniskill-no-gpu"),
        (9, "resubmit-on-cancel"),
    ]


@pytest.mark.parametrize("text", [CORRECT, BROKEN])
def test_crlf_and_a_bom_change_nothing(text):
    assert check("\ufeff" + text.replace("\n", "\r\n")) == check(text)


@pytest.mark.parametrize(
    "text",
    [
        "set -euo pipefail\nx=$(ls -d a/* 2>/dev/null | tail -1)",
        'set -e\nset -o pipefail\nx="`ls "$D"/a_* | tail -1`"',
        "#!/bin/bash -e\nset -o pipefail\nx=$(ls -d \\\n  a* |\n  tail -1)",
        "set -o errexit -o pipefail; /bin/ls a* | wc -l",
        "set -e\nx=($(ls a*))",
        "set -eo pipefail\nif [ -d a ]; then x=$(ls a/* | head -1); fi",
        "set -eo pipefail\nx=$(ls a* | head -1) # || true",
        "last() { ls a* | tail -1; }\nset -eo pipefail\nx=$(last)",
        "set -eo pipefail\ncd a && x=$(ls a* | head -1)",
    ],
)
def test_an_ls_that_can_end_the_script_is_found(text):
    assert rules(text) == ["unguarded-ls"]


@pytest.mark.parametrize(
    "text",
    [
        "x=$(ls a* | tail -1 || true)",
        "x=$(ls a* | tail -1) \\\n  || x=",
        "x=$({ ls a* || :; } | tail -1)",
        "if ls a* >/dev/null 2>&1; then x=$(ls a* | tail -1); fi",
        "compgen -G 'a*' >/dev/null || exit 0\nls a*",
        'if [ -n "$(ls a*)" ]; then :; fi',
        "for x in $(ls a*); do :; done",
        "export x=$(ls a*)",
        "mapfile -t x < <(ls a*)",
        "echo 'x=$(ls a*)' \"ls a* | tail\"",
        "cat <<'END'\nls a*\nEND",
        'ls "$D" "a*" ${E##*/}',
        "set +e\nls a*",
        r"x=`cd \`dirname $0\`; ls a* || true`",
        r"echo $'don\'t; ls a*'",
        "set +o pipefail\nls a* | tail",
        "last() { ls a* | tail -1; }\nx=$(last || true)",
    ],
)
def test_a_harmless_ls_is_left_alone(text):
    assert rules(f"set -euo pipefail\n{text}") == []


@pytest.mark.parametrize(
    ("rest", "is_found"),
    [
        ("sort -n", True),
        ("sort -rn | head -1", True),
        ("xargs -n1 basename | sort --numeric-sort", True),
        ("sort | tail -1", True),
        ("sort -t/ -k2 -n", True),
        ("sed 's|/$||' | sort -g", True),
        ("grep -o 'global_step_[0-9]*' | sort -n", True),
        ("sort -V | tail -1", False),
        ("sort -t_ -k3 -n | tail -1", False),
        ("sort -t '_' -k3,3n | tail -1", False),
        ("sed 's/.*global_step_//' | sort -n", False),
        ("awk -F_ '{print $NF, $0}' | sort -n", False),
        ("grep -oE '[0-9]+$' | sort -n", False),
        ('while read d; do echo "${d##*_}"; done | sort -n', False),
        ("wc -l; du -s * | sort -n", False),
    ],
)
def test_checkpoints_must_be_sorted_by_their_number(rest, is_found):
    for source in ("ls -d run/global_step_*", "p='global_step_*'; find . -name \"$p\""):
        assert rules(f"{source} | {rest}") == ["checkpoint-sort"] * is_found


@pytest.mark.parametrize(
    "text",
    [
        'if [ "$rc" -eq 143 ]; then sbatch "$0"; fi',
        "(( rc == 143 )) && sbatch $0",
        "[[ $rc -ne 0 && $rc -eq 143 && ! -d out ]] && sbatch $0",
        "[[ $rc != 143 ]] || id=$(sbatch --parsable $0)",
        "case $rc in\n 0) ;;\n 137|143) sbatch $0;;\nesac",
        "if [ $rc -ne 143 ]; then exit $rc; fi\nsbatch $0",
        "trap 'sbatch $0' SIGTERM",
        "trap again TERM\nfunction again {\n scontrol requeue $SLURM_JOB_ID\n}",
        "trap 'ended=1' 15\nwait\nif [ $ended = 1 ]; then sbatch $0; fi",
        "LIMIT=143\nif [ $rc = $LIMIT ] && [ $tries -lt 5 ]; then sbatch $0; fi",
        'scontrol show job 1\nif [ $rc = 143 ]; then echo "see sacct after $SECONDS"; sbatch $0; fi',
        "[ -f config.yaml ] || exit 1\n[ $rc = 143 ] && sbatch $0",
    ],
)
def test_a_resubmission_that_follows_a_cancel_is_found(text):
    assert rules(text) == ["resubmit-on-cancel"]


@pytest.mark.parametrize(
    "text",
    [
        's=$(sacct -nXj 1 -o state)\nif [ $rc = 143 ] && [[ "$s" != *CANCELLED* ]]; then sbatch $0; fi',
        "if [ $rc = 143 ]; then\n if scontrol show job 1 | grep -q CANCELLED; then exit; fi\n sbatch $0\nfi",
        "t=$(( $(date +%s) - start ))\nif (( rc == 143 && t > 86000 )); then sbatch $0; fi",
        "again() { [ -f $D/stop ] && return; sbatch $0; }\ntrap again TERM",
        "gone() { squeue -hj 1 -o %T | grep -q CANC; }\ntrap 'gone || sbatch $0' TERM",
        "trap 'sbatch $0' USR1",
        "trap 'late=1' USR1\n[ $rc = 143 ] && [ $late = 1 ] && sbatch $0",
        "if [ $rc = 143 ]; then echo 'run: sbatch job.sh'; else sbatch next.sh; fi",
        "[ $rc = 143 ] && exit\nsbatch next.sh",
        "trap 'kill $pid' TERM\nsbatch next.sh",
    ],
)
def test_a_guarded_or_unrelated_submission_is_left_alone(text):
    assert rules(text) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("python -m mani_skill.trajectory.replay_trajectory", ["maniskill-no-gpu"]),
        ("#SBATCH -p gpu\nC=maniskill_ppo\nbash run.sh $C", ["maniskill-no-gpu"]),
        ("#SBATCH --gres=gpu:0\npython maniskill.py", ["maniskill-no-gpu"]),
        ("#SBATCH --gpus=0\npython maniskill.py", ["maniskill-no-gpu"]),
        ("cd x\n#SBATCH --gpus=1\npython maniskill.py", ["maniskill-no-gpu"]),
        ("#SBATCH -G 1\nB=${B:-physx_cpu}\npython maniskill.py --sim-backend $B", ["maniskill-cpu-backend"]),
        ("#SBATCH --gpus-per-node=4\npython maniskill.py", []),
        ("srun --gres gpu:1 python maniskill.py", []),
        ("echo ManiSkill sim_backend=cpu\npython -m pip install mani_skill\nsbatch maniskill.sh", []),
        ("cd ~/maniskill\npython plot.py", []),
    ],
)
def test_maniskill_needs_a_gpu(text, expected):
    assert rules(text) == expected


@pytest.mark.parametrize("text", ["$( " * 5000, "echo don't", 'echo "a'], ids=["nesting", "single", "double"])
def test_a_script_that_cannot_be_followed_is_not_called_clean(text):
    assert rules(text) == ["unreadable-script"]


PIECES = """if then else fi case in esac for do done function f ( ) { } (( [[ ]] $( ${ ` ' " \\ | || && ; ;; < << > ! #
ls a* sort -n trap TERM sbatch 143 x= $x exit set -e""".split()


@given(st.lists(st.sampled_from([*PIECES, "\n"]) | st.text(max_size=3), max_size=40), st.sampled_from(["", " "]))
def test_odd_scripts_never_raise(pieces, gap):
    check(gap.join(pieces))


def test_the_command_prints_file_line_and_rule(cli, tmp_path):
    (path := tmp_path / "job.sh").write_text(BROKEN)
    answer = cli("lint", "script", path)
    assert answer.status == 1
    assert f"{path}:5: unguarded-ls: " in answer.out
    path.write_text(CORRECT)
    answer = cli("lint", "script", path, "--json")
    assert (answer.status, answer.json) == (0, {"findings": []})


@pytest.mark.parametrize("name", ["absent", "binary", "empty", "."])
def test_what_is_no_script_is_bad_input(cli, tmp_path, name):
    (tmp_path / "empty").touch()
    (tmp_path / "binary").write_bytes(b"\x7fELF\0")
    answer = cli("lint", "script", tmp_path / name)
    assert answer.status == 2
    assert str(tmp_path / name) in answer.err
