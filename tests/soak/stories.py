"""What happens to the jobs and to the machines. Each story is a generator that yields once a tick.

No story goes on until the console has had its say, so a slow machine changes how many there are, and no verdict.
"""

import inspect
import itertools
import json
import os
import random
import signal
from dataclasses import asdict

from rlconsole.fleet.launch_records import Launch
from tests.soak.truth import Truth
from tests.support import until

PATIENCE = 120
WRONG_BY = (3 * 3600, 0, -5 * 3600, 3 * 86400, -2 * 86400, 0)
PLOTS = ("finish", "crash", "stall", "finish", "cancel", "stall and crash", "hang and crash", "stall for a policy")
SWEPT = ("finish", "crash", "stall for a policy")
"""The policy covers runs with these plots, and must leave all but the last alone."""
DIALOGS = "O!?"
CORNER = "╭"


class Soak:
    def __init__(self, rig, site, seed):
        self.rig = rig
        self.site = site
        self.truth = Truth(rig.webhook)
        self.random = random.Random(seed)
        self.calm = False
        self._live = {}
        self._down = set()
        self._full = False
        faults = (self._outages, self._hangs, self._full_disks, self._jumps, self._mishaps)
        self._stories = [self._arrivals(), self._user(), *(fault() for fault in faults)]

    def _wait(self, least, most):
        for _ in range(self.random.randint(least, most)):
            if not self.calm:
                yield

    def _each(self, story, least, most, choices=(None,)):
        """Plays a story with each choice in turn, with a rest of some ticks before it."""
        for choice in itertools.cycle(choices):
            yield from self._wait(least, most)
            if self.calm:
                return
            yield from story(choice) or ()

    def _told(self, *alert):
        arrived = self.truth.expect(*alert)
        while not arrived():
            yield

    def _arrivals(self):
        numbers = itertools.count(1000)

        def arrive(plot):
            if reachable := [cluster for cluster in self.site.clusters if cluster not in self._down]:
                name = f"run{next(numbers)}" + ("-swept" if plot in SWEPT else "")
                cluster = self.random.choice(reachable)
                self.site.submit(name, cluster, "one step" if plot.startswith("hang") else "step")
                self._stories.append(self._job(name, cluster, plot))

        return self._each(arrive, *self.site.ARRIVALS, PLOTS)

    def _job(self, name, cluster, plot):
        self.truth.happened["jobs"] += 1
        self._live[name] = cluster
        self._record_launch(name)
        if plot.startswith("hang"):  # after its first step, so it has no cadence to be judged by
            yield from self._told(name, "stalled", "fired")
        else:
            while not self._shows(cluster, name, "TRAINING"):
                yield
        yield from self._wait(4, 20)
        if plot == "stall for a policy":
            yield from self._cancel_by_policy(name)
        else:
            yield from self._end(name, cluster, plot)
        while not self._shows(cluster, name, self.truth.ends[name]):
            yield
        # Scratch is purged. A chart reads every log in its run's folder, so that folder must not grow either.
        yield from self._wait(self.site.KEPT_TICKS, self.site.KEPT_TICKS)
        if not self.calm:
            (self.site.logs(cluster) / f"{name}.out").unlink()

    def _cancel_by_policy(self, name):
        del self._live[name]
        self.truth.ends[name] = "CANCELLED"
        self.site.order(name, "stall")
        self.truth.expect(name, "stalled", "fired")
        yield from self._told(name, "policy", "fired")
        self.truth.happened["cancels by policy"] += 1

    def _end(self, name, cluster, plot):
        if plot.startswith("stall"):
            self.site.order(name, "stall")
            yield from self._told(name, "stalled", "fired")
            yield from self._wait(2, 10)
        if plot == "stall":
            self.site.order(name, "step")
            yield from self._told(name, "stalled", "cleared")
        while plot == "cancel" and (self._down or self._full or not self.rig.views[cluster]["complete"]):
            yield
        del self._live[name]
        end = self.truth.ends[name] = "FAILED" if "crash" in plot else "CANCELLED" if plot == "cancel" else "COMPLETED"
        self._cancel(name) if plot == "cancel" else self.site.order(name, end)
        if end == "FAILED":
            self.truth.expect(name, "failed", "fired")

    def _shows(self, cluster, name, word):
        return any(run[0] == name and word in run for run in self.rig.views.get(cluster, {}).get("runs", ()))

    def _record_launch(self, name):
        """As a launch from another terminal would."""
        if not self._full:
            path = self.rig.state / "launches" / f"{name}.json"
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(asdict(Launch(name, "script", "elsewhere", self.rig.now()))))
            os.utime(path, (self.rig.now(),) * 2)

    def _cancel(self, name):
        pane = self.rig.pane
        pane.press("/", "C-u", name, "Enter")
        pane.see(f"/{name}", "1/1")
        # A cluster that is stale for a moment, as after a jump of the clock, takes no command.
        until(lambda: "scancel" in pane.text() or pane.press("x"), describe=pane.text)
        pane.press("y", "/", "C-u", "Enter")
        self.site.await_cancel(name)
        self.truth.happened["cancels by key"] += 1

    def _user(self):
        def press(key):
            pane = self.rig.pane
            pane.press(key)
            if key in DIALOGS:
                pane.see(CORNER)
                pane.press("Escape")
                until(lambda: CORNER not in pane.text(), describe=pane.text)

        return self._each(press, 1, 2, [*"]j]G]k]j]g]j", *DIALOGS])

    def _outages(self):
        def outage(choice):
            cluster, daemon = choice
            self.truth.happened[f"{daemon} restarts"] += 1
            self._down.add(cluster)
            told = self.truth.expect(cluster, "unreachable", "fired")
            with self.site.without(cluster, daemon):
                for tick in range(3 * self.site.OUTAGE_TICKS):
                    if tick < self.site.OUTAGE_TICKS or not told():
                        yield
                until(told, PATIENCE, lambda: f"for the alert that {cluster} is unreachable")
            cleared = self.truth.expect(cluster, "unreachable", "cleared")
            self._down.remove(cluster)
            yield
            until(cleared, PATIENCE, lambda: f"for the all-clear of {cluster}: {self.rig.views[cluster]['trouble']}")

        choices = [(cluster, daemon) for daemon in self.site.daemons for cluster in self.site.clusters]
        return self._each(outage, 15, 30, choices)

    def _hangs(self):
        def hang(cluster):
            self.truth.happened["hung file systems"] += 1
            flag = self.site.logs(cluster) / "hangs"
            flag.touch()
            yield from self._wait(*self.site.HANG_TICKS)
            flag.unlink()

        return self._each(hang, 40, 70, self.site.clusters)

    def _full_disks(self):
        def full(_):
            self.truth.happened["full state folders"] += 1
            self._full = True
            self.rig.fill()
            for _ in self._wait(12, 20):
                self.rig.fill()
                yield
            self.rig.make_room()
            self._full = False

        return self._each(full, 30, 50)

    def _jumps(self):
        def jump(seconds):
            self.truth.happened["clock jumps"] += 1
            self.rig.set_wrong(seconds)

        return self._each(jump, 8, 16, WRONG_BY)

    def _mishaps(self):
        def happen(what):
            if what == "emptied logs":
                # One whose first step the console has yet to see would rightly be a run that never started.
                seen = [name for name, where in self._live.items() if self._shows(where, name, "TRAINING")]
                stalled = [name for name, where in self._live.items() if self._shows(where, name, "TROUBLED")]
                if not (names := stalled or seen):
                    return
                self.site.empty_log(self.random.choice(names))
            elif what == "killed probes":
                for pid in self.rig.probes():
                    os.kill(pid, signal.SIGKILL)
            else:
                self.rig.webhook.refusals += [503, 500]
            self.truth.happened[what] += 1

        return self._each(happen, 3, 7, ("emptied logs", "killed probes", "emptied logs", "webhook outages"))

    def _tick(self):
        for story in list(self._stories):
            if next(story, "over") == "over":
                self._stories.remove(story)
        self.site.tick(self._down)
        self.truth.check_screen(self.rig.pane.text())

    def _play(self, is_over):
        truth = self.truth
        while not is_over():
            self._tick()
            truth.samples.append(self.rig.measure())
        self.calm = True
        for _ in range(self.site.CALM_TICKS):
            self._tick()
            if not self._stories:
                break
        else:
            waiting = [inspect.getgeneratorlocals(story) for story in self._stories]
            jobs = ", ".join(f"{story.get('name')} ({story.get('plot')})" for story in waiting)
            truth.fail(f"the console never caught up with {jobs}\n{self.rig.pane.text()}")
        until(lambda: not truth.owed - truth.received(), PATIENCE, lambda: "for the last alerts")
        for _ in range(5):  # for a repeat to arrive
            self._tick()
        # What was written while the disk was full must have reached the disk since.
        until(lambda: self._tick() or "cannot be used" not in self.rig.pane.text(), PATIENCE, self.rig.pane.text)
        self.rig.pane.press("q")
        self.rig.pane.see("exited 0")

    def play(self, title, is_over, *, long_enough):
        """Prints the result, and gives whether it passed."""
        truth = self.truth
        try:
            self._play(is_over)
        except AssertionError as error:
            truth.fail(str(error))
        finally:
            for story in self._stories:
                story.close()
        truth.check_alerts()
        print(f"{title}: {', '.join(f'{count} {what}' for what, count in sorted(truth.happened.items()))}")
        print(f"  alerts: {truth.owed.total()} expected, {truth.received().total()} received")
        for name, middle, end, is_level in truth.levels():
            print(f"  {name:<24}{middle:>9}{end:>9}")
            if long_enough and not is_level:
                truth.fail(f"{name} grew from {middle} to {end}")
        for text in truth.wrong:
            print(f"  WRONG {text}")
        print("  failed" if truth.wrong else "  passed" + ", but too short to judge the levels" * (not long_enough))
        return not truth.wrong
