"""`make reference`"""

from tests.reference.pages import pages

for path, text in pages().items():
    path.write_text(text)
