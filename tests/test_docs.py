import pkgutil
import re
from dataclasses import fields, is_dataclass
from importlib import import_module

from rlconsole import config
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = r"(?s)```.*?```"
CODE = rf"{FENCE}|`[^`\n]+`"


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.+)", re.sub(FENCE, "", page.read_text()))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    for link in re.findall(r"\]\((?!https?:)(\S+?)\)", re.sub(CODE, "", page.read_text())):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere_and_every_page_is_linked():
    found = [(page, target, anchor) for page in PAGES for target, anchor in links(page)]
    broken = [one for one in found if not one[1].exists() or (one[2] and one[2] not in anchors(one[1]))]
    assert broken == []
    assert set(PAGES[1:]) - {target for name, target, _ in found if target != name} == set()


def test_every_configuration_key_is_in_the_manual():
    shown = {word for page in PAGES for word in re.findall(r"\w+", " ".join(re.findall(CODE, page.read_text())))}
    modules = [import_module(found.name) for found in pkgutil.walk_packages(config.__path__, "rlconsole.config.")]
    parts = {one for module in modules for one in vars(module).values() if isinstance(one, type) and is_dataclass(one)}
    keys = {key.name for part in parts if part.__name__ != "Config" for key in fields(part)}
    assert "poll_seconds" in keys
    assert keys - shown == set()
