"""Adding a newcomer's answers to `config.yaml`."""

import pytest

from rlconsole.config.parts import first_publish
from rlconsole.config.settings import load_config
from rlconsole.errors import Refused

ANSWERS = first_publish.settings_for("acme", "~/my hub: #1")


@pytest.mark.parametrize(
    "before", [None, b"", b"# mine\ntheme:   light  # dim", b"\xef\xbb\xbftheme: light\r\n", b"---\ntheme: light\n\n"]
)
def test_what_the_file_held_stays_byte_for_byte(tmp_path, before):
    path = tmp_path / "config.yaml"
    if before is not None:
        path.write_bytes(before)
    first_publish.add(first_publish.addition_for(tmp_path, ANSWERS))
    assert path.read_bytes().startswith(before or b"")
    assert load_config(tmp_path).settings.publish == ANSWERS


@pytest.mark.parametrize(
    "before", [b"publish:\n", b"{theme: light}", b"theme: light\n...\n", b"  theme: light\n", "a: b".encode("utf-16")]
)
def test_a_file_that_lines_at_its_end_would_break_is_left(tmp_path, before):
    (tmp_path / "config.yaml").write_bytes(before)
    assert first_publish.addition_for(tmp_path, ANSWERS) is None


def test_a_link_and_a_mode_stay_and_an_edit_made_meanwhile_is_kept(tmp_path):
    real = tmp_path / "dotfile"
    real.touch(0o600)
    (tmp_path / "config.yaml").symlink_to(real)
    addition = first_publish.addition_for(tmp_path, ANSWERS)
    real.write_text("theme: light\n")
    with pytest.raises(Refused):
        first_publish.add(addition)
    first_publish.add(first_publish.addition_for(tmp_path, ANSWERS))
    assert (real.stat().st_mode & 0o777, real.read_text().startswith("theme: light\npublish:")) == (0o600, True)
