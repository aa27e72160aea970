from rlconsole.cleanup.state.journal import Journal
from tests.support.runs.finished_run import FLAGS


def test_a_step_that_the_user_declined_is_recorded_as_such(site, cli, fleet, monkeypatch):
    def yes_to_the_plan_alone(self, question):
        return "yes" if question.kind == "publish" else "no"

    monkeypatch.setattr("rlconsole.cli.workflows.cleanup.Terminal.ask", yes_to_the_plan_alone)
    assert cli("cleanup", "run", site.root, *FLAGS).status == 1
    (journal,) = (fleet.config.state / "cleanups").iterdir()
    assert [name for name, step in Journal(journal).status.steps.items() if step.declined] == ["secrets"]


def test_an_older_journal_says_so_in_words_alone(tmp_path):
    journal = Journal(tmp_path)
    journal.add("step", name="upload", status="failed", detail="not confirmed: Publish over them")
    journal.add("step", name="logs", status="failed", detail="the hub: it is down")
    assert [name for name, step in Journal(tmp_path).status.steps.items() if step.declined] == ["upload"]
