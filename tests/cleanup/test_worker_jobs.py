from rlconsole.cluster.job import Job
from rlconsole.config.settings import Settings
from rlconsole.fleet.ingest.reader import attempt_of
from rlconsole.fleet.runs.run import RunMaker
from rlconsole.oncall import conditions
from rlconsole.verdicts.findings import NO_FINDINGS
from rlconsole.verdicts.learning.trend import Trend


def test_a_workers_failed_job_is_no_failed_run_and_raises_no_alert(site, fleet):
    def alarms(name):
        job = Job("7", "7", name, "FAILED", started=1, ended=9, exit_code=1)
        maker = RunMaker("site", fleet.watchers["site"].catalog, Settings())
        run = maker.make([attempt_of(job, [], "")], [], Trend(), NO_FINDINGS, 10, blind=False)
        return run.needs_attention, bool(conditions.of_run(run))

    assert (alarms("rlconsole-cleanup-0123456789"), alarms("training")) == ((False, False), (True, True))
