"""Programs that were written against a release keep working, and what it stored keeps opening."""

import json

import pytest

from rlconsole.config.settings import load_config
from rlconsole.ui.preferences import load_preferences
from tests.released.site import HERE, Site
from tests.released.surface import surface

RELEASES = sorted(path.parent.name for path in HERE.glob("*/answers.json"))
# Sentences for people, and times, may change. Only their type is promised.
WORDING = "checks command commands detail diff error evidence fix message note passed_over progress reason"
TIMES = "age_seconds at ended opened polled_at seconds"
FREE = {"script", "text", "warnings", *WORDING.split(), *TIMES.split()}
# 937c89d ended every run's report line in one team's fields, which now show on that team's runs alone.
NOT_ITS_FIELDS = " | timeout=NA | full=NA | close=NA"

pytestmark = pytest.mark.xdist_group("released")


def recorded(release, name):
    return json.loads((HERE / release / f"{name}.json").read_text())


def differences(old, new, at="", free=False):
    """What `old` had that `new` lacks. More fields and more items are welcome."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                yield f"{at}.{key} is gone"
            else:
                yield from differences(value, new[key], f"{at}.{key}", key in FREE or at.endswith(".checks"))
    elif isinstance(old, list) and isinstance(new, list):
        for item in old:
            nearest = (list(differences(item, candidate, f"{at}[]", free)) for candidate in new)
            yield from min(nearest, key=len, default=[f"{at} is empty"])
    elif not is_same(old, new, free):
        yield f"{at} was {old!r:.200}, and is {new!r:.200}"


def is_same(old, new, free):
    if type(old) in (int, float) and type(new) in (int, float):
        return free or new == pytest.approx(old)
    if isinstance(old, str) and old == f"{new}{NOT_ITS_FIELDS}":
        return True
    return type(old) is type(new) and (free or old == new)


def test_a_lost_field_item_or_value_is_noticed():
    old = {"runs": [{"name": "a", "step": 1, "note": "slow"}, {"name": "b", "step": 2, "note": ""}]}
    assert not list(differences(old, {"more": 1, "runs": [run | {"note": "new"} for run in reversed(old["runs"])]}))
    assert list(differences(old, {"runs": [{"name": "a", "step": 1}, {"name": "b", "step": 3, "note": None}]})) == [
        ".runs[].note is gone",
        ".runs[].step was 2, and is 3",
        ".runs[].note was '', and is None",
    ]


@pytest.mark.parametrize("release", RELEASES)
def test_every_command_flag_key_action_and_python_name_is_still_there(release):
    today = surface()
    lost = {kind: sorted(set(names) - set(today[kind])) for kind, names in recorded(release, "surface").items()}
    assert lost == {kind: [] for kind in lost}


@pytest.mark.timeout(400)
@pytest.mark.parametrize(
    ("release", "scene"), [(release, scene) for release in RELEASES for scene in recorded(release, "answers")]
)
def test_commands_on_what_a_release_stored_answer_as_that_release_did(release, scene):
    then = recorded(release, "answers")[scene]
    with Site(release).taken() as site:
        now = site.play([answer["line"] for answer in then])
    pairs = zip(then, now, strict=True)
    broken = [f"{old['line']}: {found}" for old, new in pairs for found in differences(old, new)]
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize("release", RELEASES)
def test_the_command_log_is_added_to_and_the_choices_on_screen_are_kept(release):
    with Site(release).taken() as site:
        site.unpack()
        site.set_clock(10)
        state = site.folder / "state" / "rlconsole"
        before = (state / "commands.jsonl").read_text()
        assert site.ask("cancel ppo_math --yes")["exit"] == 0
        after = (state / "commands.jsonl").read_text()
        choices = load_preferences(load_config(site.folder, state=state))
    assert after.startswith(before)
    assert json.loads(before.splitlines()[-1]).keys() <= json.loads(after.splitlines()[-1]).keys()
    assert (choices.theme, choices.columns) == ("mine", ("run", "step"))
