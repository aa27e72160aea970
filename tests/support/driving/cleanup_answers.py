"""Answers to a cleanup's questions, typed at a terminal or pressed in the wizard."""

import io


class Typed(io.StringIO):
    def isatty(self):
        return True


SMALL = (80, 24)


async def review(screen, folder, first="Base model"):
    await screen.see("You have no jobs")
    await screen.answer("c", str(folder)[-1])
    await screen.see("not a folder")
    await screen.press("f", "ctrl+u")
    screen.app.screen.field.value = str(folder)
    await screen.press("enter")
    await screen.see("enter review")
    await screen.press("enter")
    await screen.see(first)


async def agree(screen, *texts):
    await screen.see(*texts, "n  No")
    await screen.press("y")
    await screen.lose("n  No")
