from tests.reference.pages import pages


def test_the_reference_pages_are_what_the_code_gives():
    assert [path.name for path, text in pages().items() if path.read_text() != text] == [], "run `make reference`"
