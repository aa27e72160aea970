import os
import threading
from dataclasses import replace

from rlconsole import faults
from rlconsole.config.paths import state_folder
from rlconsole.results import gpu
from rlconsole.ui.preferences import Preferences, save_preferences
from tests.support.sites.cleanup_site import Site as FinishedSite


def test_all_that_is_kept_in_the_state_folder_is_private(home, folder, cli, request):
    before, state = os.umask(0o022), state_folder()
    request.addfinalizer(lambda: os.umask(before))
    assert FinishedSite(home, folder, cli).publish().status == 0

    launching = request.getfixturevalue("launch_site")
    launching.config = replace(launching.config, state=state)
    assert launching.launch("moleworks").json["job"]
    launching.play()
    cli("watch", "--once")
    save_preferences(launching.config, Preferences())
    faults.report(ValueError())
    with gpu.turn(state, threading.Event(), print):
        pass

    names = {path.name for path in state.iterdir()}
    assert names >= {"cache.sqlite", "checks", "cleanups", "commands.jsonl", "faults", "launches", "view.json"}
    assert [path for path in [state, *state.rglob("*")] if path.lstat().st_mode & 0o077] == []
