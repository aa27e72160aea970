import contextlib
import os
import re
import subprocess
import time
from dataclasses import replace

import pytest

from rlconsole.config.paths import state_folder
from rlconsole.control import audit_log
from rlconsole.demo import slurm as made_up
from rlconsole.fleet.fleet import Fleet
from rlconsole.oncall import incidents
from rlconsole.oncall.service import OnCall
from tests.support import RLCONSOLE, program, until
from tests.support.alerts import STALLED, append, changing
from tests.support.driving.screen import console
from tests.support.driving.tmux import Pane
from tests.support.texts import logs


def test_the_demo_shows_each_kind_of_trouble(cli, configure_alerts):
    found = [(alert["name"], alert["rule"]) for alert in cli("alerts", "--json").json["alerts"]]
    kinds = {
        "failed",
        "stalled",
        "collapse",
        "not_finite",
        "idle_gpus",
        "old_trajectories",
        "crash_loop",
        "stuck",
        "time_limit",
    }
    kinds |= {"negative_age", "came_back", "no_wandb"}
    assert {rule for _, rule in found} == kinds
    assert "99% full" in cli("demo", "--json").out
    assert not dict(found).keys() & {"grpo_async", "ppo_gsm8k", "terra-solo", "rl__math_8b", "rl__tb_8b"}
    assert "not saturated: continue" in cli("health", "terra-long").out


def test_an_alert_fires_once_across_consoles_is_retried_and_says_when_it_has_cleared(world, configure_alerts, webhook):
    webhook.refusals += [500, 302, 429]
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            fleet = stack.enter_context(Fleet(configure_alerts()))
            oncall = stack.enter_context(contextlib.closing(OnCall(fleet)))
            oncall.start()
            fleet.start()
        until(lambda: webhook.about(STALLED))
        with changing(world, STALLED) as job:
            append(job, logs.mirror(42, 0.45))
        until(lambda: len(webhook.about(STALLED)) > 1 and not oncall.incidents.undelivered())
    assert webhook.about(STALLED) == [("fired", "stalled"), ("cleared", "stalled")]
    assert len({(body["id"], body["event"]) for body in webhook.received}) == len(webhook.received)
    assert not webhook.refusals


def judged(fleet, oncall, views):
    fleet.views |= {view.name: view for view in views}
    oncall.step()
    oncall.send_due()


def test_a_console_that_read_just_before_the_log_moved_does_not_raise_the_stall_again(world, configure_alerts, webhook):
    with Fleet(configure_alerts()) as quick, Fleet(configure_alerts()) as slow:
        first, second = OnCall(quick, deliver=False), OnCall(slow, deliver=False)
        judged(quick, first, quick.refresh())
        # Its turn begins after the other's, and yet it is the first to read.
        stale = slow.refresh()
        with changing(world, STALLED) as job:
            append(job, logs.mirror(42, 0.45))
        watcher = quick.watchers["birch"]
        watcher.store.sync()
        watcher.reader.scan()
        judged(quick, first, [replace(watcher.view(), read_at=slow.views["birch"].read_at)])
        judged(slow, second, stale)
        judged(slow, second, slow.refresh())
    assert webhook.about(STALLED) == [("fired", "stalled"), ("cleared", "stalled")]


def test_consoles_that_measured_a_disk_at_different_times_do_not_take_turns_to_alert(configure_alerts, webhook):
    def using(kilobytes):
        config, quota = configure_alerts({"health": {"disk_percent": 100}}), ("echo", f"/ {kilobytes} 100 0 - 1 0 0 -")
        return Fleet(replace(config, clusters=tuple(replace(one, quota_command=quota) for one in config.clusters)))

    with using(100) as full, using(1) as free:
        consoles = [(fleet, OnCall(fleet, deliver=False)) for fleet in (full, free)]
        for fleet, oncall in consoles * 2:
            judged(fleet, oncall, fleet.refresh())
    assert [event for event, rule in webhook.about(STALLED) if rule == "disk"] == ["fired"]


def test_an_old_failure_is_listed_but_wakes_nobody(cli, configure_alerts, webhook):
    assert "failed" in [alert["rule"] for alert in cli("watch", "--json").json["alerts"]]
    assert "failed" not in [body["rule"] for body in webhook.received]


def test_a_cluster_that_stays_unreachable_is_an_alert_and_clears_no_other(cli, world, configure_alerts, webhook):
    configure_alerts(unreachable_seconds=1e-6)
    cli("watch", "--once")
    needing = cli("status", "--json").json["need_you"]
    for moment in (30, 31, 70):
        world.advance(world.opened + moment)
        cli("watch", "--once")
        assert cli("status", "--json").json["need_you"] >= needing
    assert webhook.about("") == [("fired", "unreachable"), ("cleared", "unreachable")]
    assert webhook.about("rlpd_peg") == [("fired", "stalled")]


def test_an_unreadable_log_clears_nothing(cli, world, configure_alerts, webhook):
    cli("watch", "--once")
    with changing(world, STALLED) as job:
        os.unlink(job["StdOut"])
        os.mkdir(job["StdOut"])
    cli("watch", "--once")
    assert webhook.about(STALLED) == [("fired", "stalled")]


def test_acknowledged_and_snoozed_alerts_leave_the_count_and_a_snooze_ends_in_a_reminder(
    cli, configure_alerts, webhook
):
    assert cli("status", "--json").json["need_you"] is None
    ids = {alert["name"]: alert["id"] for alert in cli("watch", "--json").json["alerts"]}
    before = cli("status", "--json").json["need_you"]
    cli("alerts", "--ack", ids["rlpd_peg"])
    assert cli("status").out.startswith(f"{before - 1} need you · ")
    assert cli("alerts", "--ack", "999").status == 2
    cli("alerts", "--snooze", ids[STALLED], "--for", "1s")
    until(lambda: cli("watch", "--once") and len(webhook.about(STALLED)) > 1)
    assert webhook.about(STALLED) == [("fired", "stalled"), ("reminder", "stalled")]


def test_status_says_when_its_counts_are_old(cli, configure_alerts, monkeypatch):
    cli("runs")
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 7200)
    assert cli("status").out.endswith("aster, birch, cedar stale (2h00 ago)\n")


def test_rules_on_a_metric_a_step_and_a_checkpoint(cli, world, configure_alerts, webhook, monkeypatch):
    rules = [{"metric": "policy/kl", "above": 0.5, "steps": 2}, {"step": 214}, {"checkpoint": True}]
    configure_alerts(rules=[{"name": f"r{index}", "runs": "rl__math_*", **rule} for index, rule in enumerate(rules)])

    def after(step, kl):
        with changing(world, "rl__math_8b") as job:
            append(job, logs.mirror(step, 0.6, **{"policy/kl": kl}))
        webhook.received.clear()
        cli("watch", "--once")
        return webhook.about("rl__math_8b")

    assert after(213, 0.9) == [("fired", "rule:r2:150")]
    assert after(214, 0.9) == [("fired", "rule:r0"), ("fired", "rule:r1")]
    assert after(215, 0.1) == after(216, 0.9) == after(217, 0.9) == []
    monkeypatch.setattr(incidents, "STEADY_SECONDS", 0)
    assert after(218, 0.1) == [("cleared", "rule:r0")]


def test_a_terra_runs_shared_checkpoints_give_its_best_and_alert_once_a_save(
    cli, world, configure_alerts, webhook, home
):
    configure_alerts(rules=[{"name": "saved", "runs": "terra-solo", "checkpoint": True}])

    def after(step, *names):
        with changing(world, "terra-solo", "aster") as job:
            for name in names:
                (home / name).touch()
                os.utime(home / name, (step, step))
                append(job, f"\nStored data at {home / name}\n")
            append(job, f"\rTraining:   4%|▏   | {step}/9536 [00:30:00<8:15:51, 4.00s/it]\n")
        webhook.received.clear()
        cli("watch", "--once")
        return webhook.about("terra-solo")

    assert after(420, "mine_update_100.pkl", "mine_update_400.pkl") == [("fired", "rule:saved:400")]
    assert cli("best", "terra-solo", "--json").json["path"] == str(home / "mine_update_400.pkl")
    assert len(after(421, "mine.pkl")) == 1
    assert after(422) == []
    assert len(after(423, "mine.pkl")) == 1


def test_discord_gets_its_own_shape_with_no_markup_and_no_mention(cli, world, configure_alerts, webhook):
    with changing(world, "grpo_async") as job:
        append(job, logs.traceback("ValueError: [click](https://a.example) **now** @everyone"))
        made_up.end(job, "FAILED", 1)
    configure_alerts(webhooks=[{"url": webhook.url, "format": "discord"}])
    cli("watch", "--once")
    (body,) = (body for body in webhook.received if r"grpo\_async" in body["content"])
    assert r"\[click\](https://a.example) \*\*now\*\* @" in body["content"]
    assert body["allowed_mentions"] == {"parse": []}


def test_alert_text_holds_no_secret_no_mention_and_no_command(cli, world, configure_alerts, webhook, home, monkeypatch):
    token = "hf_" + "a1" * 17
    with changing(world, "grpo_async") as job:
        append(job, logs.traceback(f"ValueError: <!channel> @here $(touch {home}/owned) {token}"))
        made_up.end(job, "FAILED", 1)
    monkeypatch.setenv("HOOK", webhook.url)
    command = ["sh", "-c", f'echo "$RLCONSOLE_TEXT" >> {home}/said']
    configure_alerts(webhooks=[{"url_variable": "HOOK", "format": "slack"}], commands=[{"run": command}])
    cli("watch", "--once")
    (slack,) = (body for body in webhook.received if "grpo_async" in body["text"])
    for text in (slack["text"], (home / "said").read_text()):
        assert "$(touch" in text
        assert not any(danger in text for danger in (token, "<!channel", "@here"))
    assert not (home / "owned").exists()
    assert token.encode() not in (state_folder() / "alerts.sqlite").read_bytes()


def test_a_failing_webhook_is_reported_by_its_host_alone(cli, configure_alerts, webhook):
    configure_alerts(retry_seconds=600)
    webhook.refusals.append(503)
    answer = cli("watch", "--once")
    assert "the webhook at 127.0.0.1 answered 503" in answer.err
    assert "secret-path" not in answer.err + answer.out


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("config.yaml", "alerts: {rules: [{name: a, metrc: b}]}", "'alerts.rules[0].metrc'"),
        ("config.yaml", "alerts: {rules: [{name: a, metric: b}]}", "'alerts.rules[0].above'"),
        ("config.yaml", "commands: {a: {key: F, run: [sh, -c, 'echo {log}']}}", "'commands.a.run'"),
        ("config.yaml", "labels: {timelimit: X}", "'time_limit'"),
        ("contracts/mine.yaml", "based_on: terra\nexpect: {gpu: 2}", "'expect.gpu'"),
        ("contracts/mine.yaml", "read: {seed: '('}", "'read.seed'"),
    ],
)
def test_a_wrong_rule_or_contract_names_its_file_and_key(cli, folder, name, text, words):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    answer = cli("runs")
    assert (answer.status, str(folder / name) in answer.err, words in answer.err) == (2, True, True)


def test_the_timeline_gives_a_commands_summary_and_outcome_and_json_its_words(cli, world, configure_alerts, fleet):
    shell = audit_log.LoggedCommand("site", "7", "walk", ("ssh", "-t", "host"), summary="a shell was opened")
    audit_log.record(fleet, shell, "ok")
    audit_log.record(fleet, audit_log.LoggedCommand("site", "7", "walk", ("scancel", "7")), "Access denied")
    audit_log.record(fleet, audit_log.LoggedCommand("site", "8", "walk", ("scancel", "8")), "sent")
    printed = cli("timeline").out
    assert ("scancel 7: Access denied" in printed, "scancel 8: outcome unknown" in printed) == (True, True)
    assert ("a shell was opened" in printed, "ssh -t" in printed) == (True, False)
    assert "ssh -t host" in [event["text"] for event in cli("timeline", "--json").json["events"]]


def test_the_timeline_and_the_reports(cli, world, configure_alerts):
    happened = [(one["name"], one["text"]) for one in cli("timeline", "--since", "3h", "--json").json["events"]]
    assert any(name == "rl__tb_8b" and "ended at step 80" in text for name, text in happened)
    assert any(name == STALLED and "no step for" in text for name, text in happened)
    job, name, _, run, url, timeout, *rest = cli("report", "2026-03-30_18-41-02_dig_s202").out.strip().split(" | ")
    assert (job.isdecimal(), name) == (True, "2026-03-30_18-41-02_dig_s202")
    assert re.fullmatch(r"full=0\.\d+ close=0\.\d+", " ".join(rest))
    assert cli("report", "rl__tb_8b").out.strip().endswith("wandb_url=NA")
    assert url.endswith(run.removeprefix("wandb_run="))
    assert 0 < float(timeout.removeprefix("timeout=")) < 1
    with changing(world, "grpo_async") as job:
        job["Name"] = "a|b <img> [x](y)"
    assert "| a\\|b \\<img\\> \\[x\\](y) |" in cli("report", "--markdown").out


def test_watch_prints_alerts_until_it_is_stopped(configure_alerts):
    with subprocess.Popen([*RLCONSOLE, "watch"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("no step for" in line for line in process.stdout)
        finally:
            process.terminate()
    assert process.returncode == 0


async def test_the_console_rings_explains_and_acknowledges(world, folder, configure_alerts):
    (folder / "contracts").mkdir()
    (folder / "contracts" / "solo.yaml").write_text("based_on: terra\nruns: terra-solo\nexpect: {gpus: 8}")
    async with console(configure_alerts(), size=(140, 70)) as screen:
        await screen.wait(lambda: all(view.complete for view in screen.fleet.views.values()))
        await screen.select("terra-solo")
        await screen.press("]", "]")
        await screen.see("✖ gpus", "expected 8, seen 4", "✔ dataset", "FAILED_RESOURCE")
        await screen.select("rlpd_peg")
        await screen.press("]")
        await screen.see("Check 2", "Replay buffer size 3 < 100", "A acknowledges it", "12 need you")
        await screen.press("A")
        await screen.see("acknowledged (stalled)", "11 need you")
        await screen.select("rl__tb_8b")
        await screen.see("CPU 56%", "memory 32%")
        await screen.select("terra-mixed")
        await screen.see("GPU busy", "▁▁▁ 1%")
        await screen.press("O")
        await screen.see("The last 24 hours", "was acknowledged")
        await screen.press("escape", "P")
        await screen.see("rtx_3090", "8 of 8")
        await screen.press("escape")

        rings = []
        screen.app.bell = lambda: rings.append(1)
        with changing(world, "grpo_async") as job:
            made_up.end(job, "NODE_FAIL")
        await screen.see("node failure: Slurm says NODE_FAIL")
        assert rings == [1]


def test_a_users_command_gets_the_run_as_data_and_is_confirmed(world, configure_alerts, home):
    program("tmux")
    with changing(world, STALLED) as job:
        job["Name"] = f"$(touch {home}/owned) odd"
    script = 'echo "got $1 $RLCONSOLE_NAME"'
    configure_alerts({"commands": {"show": {"key": "F", "run": ["sh", "-c", script, "sh", "{job}"]}}})
    with Pane(RLCONSOLE) as pane:
        pane.see("need you")
        pane.press("/")
        pane.type("odd")
        pane.see("1/1")
        pane.press("F")
        pane.see("Run show?")
        pane.press("y")
        pane.see(f"got {job['JobID']} $(touch")
    assert not (home / "owned").exists()


def test_a_job_that_crashes_is_told_once_and_a_second_crash_is_no_all_clear(cli, world, configure_alerts, webhook):
    cli("watch", "--once")
    for _ in range(2):
        with changing(world, "rl__math_8b") as job:
            made_up.end(job, "OUT_OF_MEMORY")
        cli("watch", "--once")
        world.advance(time.time())
    assert webhook.about("rl__math_8b") == [("fired", "link_failed"), ("fired", "failed")]
