"""Finds the paths that shell text may use, without running it.

It errs towards too many: a variable has every value that it is ever given, and a relative path is tried from every
folder that the text enters.
"""

import itertools
import os
import re
from typing import Iterable, Iterator, List, Mapping, Optional, Sequence

UNKNOWN = "\0"
"""Stands in a path for a variable's value or a command's output that is not known."""
MOST_VALUES = 256
MOST_FOLDERS = 16
MOST_NESTING = 3
_QUOTED = r""""((?:[^"\\]|\\.)*)"|'([^']*)'|\\(.)"""
_WORD = re.compile(rf"(?:{_QUOTED}|\$\{{[^}}]*\}}|[^\s;|&<>()])+")
_PIECE = re.compile(r"""[^\s=,:;\[\]{}"'`()|&<>@\\]+""")
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*|[\d@*])|\{(\w+|[@*])(?:\[[^]]*\])?(?::?[-=]([^{}]*)|[^{}]*)\})")
_BRACES = re.compile(r"(?<!\$)\{(?:([^{}\s]*,[^{}\s]*)|(\d{1,4})\.\.(\d{1,4}))\}")
_LIST = re.compile(r"\bfor\s+(\w+)\s+in\s([^;]*)|\b(\w+)\+?=\(([^)]*)\)")
_DEFAULT = re.compile(r"\$\{(\w+):?=([^{}]*)\}")
_SAME_PATH = re.compile(r"\$\((?:realpath|readlink)(?: -\w+)* ([^()]*)\)")
_COUNTING = re.compile(r"\$\(seq (?:(\d{1,4}) )?(\d{1,4})\)")
_SUBSTITUTION = re.compile(r"\$\(\([^()]*\)\)|\$\([^()]*\)|`[^`]*`")
_JOB_NAME = re.compile(r"(?<!\S)(?:-J ?|--job-name[= ])\S+")
_ENTERS = ("cd", "pushd", "-C", "-D", "--chdir")


def _unquoted(word: str) -> str:
    return re.sub(_QUOTED, lambda found: found[1] or found[2] or found[3] or "", word)


def _words(line: str) -> List[str]:
    return [_unquoted(found[0]) for found in _WORD.finditer(line)]


def _lines(text: str) -> Iterator[str]:
    """Without comments and the job's name. A command or a list that runs over several lines becomes one."""
    lines = (re.sub(r"^\s*#SBATCH\b|^\s*#.*", "", line) for line in text.splitlines())
    joined = "\n".join(lines).replace("\\\n", "")
    joined = re.sub(r"=\([^()]*\)", lambda found: found[0].replace("\n", " "), joined)
    for line in joined.splitlines():
        line = re.sub(r"\$\(pwd(?: -\w)?\)|`pwd`", "${PWD}", _JOB_NAME.sub("", line))
        line = _COUNTING.sub(lambda found: f"{{{found[1] or 1}..{found[2]}}}", _SAME_PATH.sub(r"\1", line))
        yield line
        if _SUBSTITUTION.search(line):  # once for the paths in those commands, and once for those around them
            for _ in range(MOST_NESTING):
                line = _SUBSTITUTION.sub(UNKNOWN, line)
            yield line


def _without_braces(word: str) -> List[str]:
    found = _BRACES.search(word)
    if not found:
        return [word]
    if found[1]:
        choices = found[1].split(",")
    else:
        width = len(found[2]) if found[2].startswith("0") else 0
        choices = [str(number).zfill(width) for number in range(int(found[2]), int(found[3]) + 1)]
    return [word[: found.start()] + choice + word[found.end() :] for choice in choices]


class ShellReading:
    """What one job's texts have set so far: its variables, and the folders that it may be in."""

    def __init__(self, workdir: str, variables: Mapping[str, Sequence[str]], most_pieces: int) -> None:
        """A path may hold spaces, commas and the like, and so be made of up to `most_pieces` pieces of a text."""
        self._folders = [workdir] if workdir else []
        self._variables = {name: list(values) for name, values in variables.items()}
        self._most_pieces = most_pieces

    def _values(self, name: str, default: Optional[str]) -> List[str]:
        if name == "PWD":
            return self._folders or [UNKNOWN]
        values = self._variables.get(name) or ([os.environ[name]] if name in os.environ else [])
        return [*values, default] if default is not None else values or [UNKNOWN]

    def _expanded(self, word: str) -> List[str]:
        """All that the word may become. It takes several rounds where a default holds a variable."""
        results = [word]
        for _ in range(MOST_NESTING):
            results = list(itertools.islice(itertools.chain(*map(self._filled_in, results)), MOST_VALUES))
        return [result for text in results for result in _without_braces(text)]

    def _filled_in(self, word: str) -> Iterator[str]:
        choices = []
        end = 0
        for found in _VARIABLE.finditer(word):
            choices += [[word[end : found.start()]], self._values(found[1] or found[2], found[3])]
            end = found.end()
        return map("".join, itertools.product(*choices, [word[end:]]))

    def _assign(self, name: str, words: Iterable[str]) -> None:
        values = [os.path.expanduser(value) if value[:2] == "~/" else value for value in self._all_expanded(words)]
        self._variables[name] = list(dict.fromkeys([*values, *self._variables.get(name, [])]))[:MOST_VALUES]

    def _all_expanded(self, words: Iterable[str]) -> List[str]:
        return [text for word in words for text in self._expanded(word)]

    def _absolute(self, path: str) -> List[str]:
        if path.startswith("~") and UNKNOWN not in path.partition("/")[0]:
            path = os.path.expanduser(path)
        return [path] if path.startswith(("/", UNKNOWN)) else [os.path.join(folder, path) for folder in self._folders]

    def _enter(self, word: str) -> None:
        places = [path for text in self._expanded(word) for path in self._absolute(text)]
        entered = [place for place in places if UNKNOWN in place or os.path.isdir(place)]
        self._folders = list(dict.fromkeys([*self._folders[:1], *entered, *self._folders]))[:MOST_FOLDERS]

    def _paths_in(self, text: str) -> Iterator[str]:
        pieces = list(_PIECE.finditer(text))
        for index, first in enumerate(pieces):
            for last in pieces[index : index + self._most_pieces]:
                path = re.sub(r"^-[A-Za-z](?=[/~.])", "", text[first.start() : last.end()])
                if re.search(r"[\w/]", path):
                    yield from self._absolute(path)

    def _paths_in_line(self, line: str, nesting: int) -> Iterator[str]:
        for found in _LIST.finditer(line):
            self._assign(found[1] or found[3], _words(found[2] or found[4] or ""))
        for name, default in _DEFAULT.findall(line):
            self._assign(name, _words(default))
        words = [word for word in _words(line) if word not in ("--", "-P")]
        for before, word in zip(["", *words], words):
            for text in self._expanded(word):
                yield from self._paths_in(text)
            if re.search(r"\s", word) and nesting < MOST_NESTING:  # as in: bash -c "cd runs && python eval.py"
                yield from self._paths_in_line(word, nesting + 1)
            if before in _ENTERS or word.startswith("--chdir="):
                self._enter(re.sub("^--chdir=", "", word))
            settings = re.sub("^--export=", "", word).split(",") if "--export" in (before, word[:8]) else [word]
            for setting in settings:
                assigned = re.fullmatch(r"(\w+)=(.+)", setting)
                if assigned:
                    self._assign(assigned[1], [assigned[2]])

    def paths(self, text: str) -> Iterator[str]:
        """Absolute, unless one starts with UNKNOWN. Most do not exist, since any word may be a relative path."""
        for line in _lines(text):
            yield from self._paths_in_line(line, 0)
            yield from self._paths_in(line)  # Slurm keeps a submit line without its quotes
