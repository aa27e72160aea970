import pytest

from rlconsole.config.formats.drafts import replacing


def test_a_file_keeps_its_old_content_until_the_new_is_whole(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    with replacing(path, mode=0o600, durable=True) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_bytes(), list(tmp_path.glob("*.part"))) == (b"old", [])


def test_links_at_the_file_and_at_its_draft_are_replaced_and_not_followed(tmp_path):
    original, path, draft = tmp_path / "original", tmp_path / "file", tmp_path / "draft"
    original.write_bytes(b"original")
    path.symlink_to(original)
    draft.symlink_to(original)
    with replacing(path, draft=draft) as file:
        file.write(b"new")
    assert (original.read_bytes(), path.read_bytes(), draft.is_symlink()) == (b"original", b"new", False)
