import re

from tests.support import RLCONSOLE, program, samples
from tests.support.driving.tmux import Pane


def test_the_real_isaac_lab_log_shows_its_step_reward_and_sparkline_in_tmux(alpha):
    program("tmux")
    job = alpha.submit(alpha.unique("isaac"), prints=(samples() / "rsl_rl" / "isaaclab_v5_completed.log").read_bytes())
    with Pane(RLCONSOLE) as pane:
        pane.see("rlconsole")
        pane.press("/")
        pane.type(alpha.unique("isaac"))
        screen = pane.see("499/500", f"alpha:{job}", "reward 33.66", "2026-07-20_16-34-11", "Using Python")
    assert re.search(r"isaac-\w+ +alpha +RUNNING +verified +499/500 +▁[▁-█]{7} 33\.39", screen)
