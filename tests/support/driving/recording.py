"""The README's recording: the real console on the demo, a frame for each key."""

import tempfile
import time
from pathlib import Path

from PIL import Image

from tests.support import RLCONSOLE, ROOT, until
from tests.support.driving.picture import save_png
from tests.support.driving.tmux import Pane


def record():
    frames = []
    with Pane([*RLCONSOLE, "demo"], size=(120, 32), COLORTERM="truecolor") as pane:

        def show(seconds, keys, *texts):
            if keys:
                pane.press(*keys)
            pane.see(*texts)
            time.sleep(seconds / 4)  # the rest of the screen may be a frame behind
            frames.append((pane.text(colours=True), seconds))

        show(3, [], "4 need you", "OutOfMemoryError", "grpo_countdown", "ppo_walker")
        show(2.5, ["]", "]"], "Headline", "Fix")
        show(0.6, ["/", *"gsm8k"], "gsm8k")
        show(2.5, ["Enter", "["], "━ EMA")
        show(1.5, ["p"], "Gradient norm")
        for _ in range(6):
            before = pane.text().splitlines()[1]
            pane.press("Left")
            until(lambda before=before: pane.text().splitlines()[1] != before)
            show(0.25, [])
        show(3, ["F"], "mean reward")
    with tempfile.TemporaryDirectory() as folder:
        images = []
        for number, (text, _) in enumerate(frames):
            save_png(text, Path(folder, f"{number}.png"))
            with Image.open(Path(folder, f"{number}.png")) as image:
                images.append(image.convert("RGB").quantize(64, dither=Image.Dither.NONE))
    durations = [1000 * seconds for _, seconds in frames]
    images[0].save(ROOT / "docs" / "demo.gif", save_all=True, append_images=images[1:], duration=durations, loop=0)
