import pytest


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ("{when: staled, then: cancel}", "'policies[1].when' cannot be 'staled'. The nearest valid one is 'stalled'"),
        ("{when: [], then: cancel}", "'policies[1].when' is empty"),
        ("{when: cancelled, then: retry}", "'policies[1].when' cannot be 'cancelled'"),
        ("{when: disk, then: cancel}", "'policies[1].when' is 'disk', which 'health.ignore' turns off"),
        ("{when: stalled}", "'policies[1].then' is missing"),
        ("{when: stalled, then: ''}", "'policies[1].then' cannot be ''"),
        ("{when: stalled, then: delete}", "'policies[1].then' cannot be 'delete'"),
        ("{when: stalled, then: cancel now}", "'policies[1].then' cannot be 'cancel now'"),
        ("{when: stalled, then: signal}", "such as 'signal USR1'"),
        ("{when: stalled, then: signal USR3}", "'policies[1].then' cannot be 'USR3'"),
        ("{when: stalled, then: cancel, at_most: 0}", "'policies[1].at_most' cannot be 0"),
        ("{when: stalled, then: cancel, at_most: true}", "'policies[1].at_most' must be a whole number"),
        ("{when: stalled, then: cancel, dryrun: true}", "The nearest valid one is 'dry_run'"),
        ("{when: stalled, then: cancel, runs: ''}", "'policies[1].runs' is empty"),
        ("{when: stalled, then: cancel, runs: }", "'policies[1].runs' is empty"),
        ("{when: stalled, then: cancel, before: 5m}", "'policies[1].before' goes only with"),
        ("{when: time_limit, then: signal USR1, before: 5}", "'policies[1].before' cannot be '5'"),
        ("cancel", "'policies[1]' must be a mapping"),
    ],
)
def test_a_wrong_policy_names_its_file_and_key(cli, folder, policy, said):
    text = f"health: {{ignore: [disk]}}\npolicies:\n  - {{when: gpu_fault, then: retry}}\n  - {policy}\n"
    (folder / "config.yaml").write_text(text)
    answer = cli("policies")
    assert (answer.status, str(folder / "config.yaml") in answer.err) == (2, True)
    assert said in answer.err
