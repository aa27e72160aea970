"""What really happened, and where the console has said otherwise."""

import re
import statistics
from collections import Counter


class Truth:
    def __init__(self, webhook):
        self._webhook = webhook
        self.ends = {}
        """By job name. An end is written here before it is brought about."""
        self.owed = Counter()
        self.happened = Counter()
        self.wrong = {}
        self.samples = []

    def fail(self, text):
        self.wrong[text] = None

    def check_view(self, view):
        self.happened["views"] += 1
        if "fault in rlconsole" in view["trouble"]:
            self.fail(view["trouble"])
        for name, state, has_ended, urgency in view["runs"]:
            end = self.ends.get(name)
            if (has_ended and state != end) or (urgency == "DONE" and end != "COMPLETED"):
                self.fail(f"{name} was called {state} and {urgency}, but it was {end or 'live'}")

    def check_screen(self, text):
        assert not re.search(r"exited \d|fault in rlconsole", text), f"the console broke:\n{text}"
        for name in re.findall(r"(?m)^ *✔ +(run\d+(?:-swept)?)", text):
            self.happened["finished rows on screen"] += 1
            if self.ends.get(name) != "COMPLETED":
                self.fail(f"{name} was drawn as finished")

    def received(self):
        return Counter(
            (message["name"] or message["cluster"], message["rule"], message["event"])
            for message in self._webhook.received
            if "was cut off before Slurm heard of it" not in message["message"]  # a fault met a policy's first try
        )

    def expect(self, *alert):
        """Gives a test of whether it has arrived."""
        self.owed[alert] += 1
        count = self.owed[alert]
        return lambda: self.received()[alert] >= count

    def check_alerts(self):
        received = self.received()
        for word, alerts in (("lost", self.owed - received), ("doubled or false", received - self.owed)):
            for alert, count in alerts.items():
                said = [
                    message["message"]
                    for message in self._webhook.received
                    if alert[0] in (message["name"], message["cluster"])
                ]
                self.fail(f"{word}: {' '.join(alert)} ({count}). Last heard: {said[-2:]}")

    def levels(self):
        """Each figure in the middle and at the end, and whether that is level."""
        count = len(self.samples)
        windows = self.samples[count * 35 // 100 : count * 60 // 100], self.samples[count * 75 // 100 :]
        for name in sorted({name for sample in self.samples for name in sample}):
            # Files are cut back now and then, so their peaks are compared. Threads come and go with each request.
            pick = max if name.startswith("state") else statistics.median_high
            middle, end = (pick([sample[name] for sample in window if name in sample] or [0]) for window in windows)
            allowed = middle * 1.35 + 300 if name.startswith("state") else middle * 1.05 if "kB" in name else middle + 2
            yield name, middle, end, end <= allowed
