"""Splits shell text into words and operators, without comments and here-documents."""

import re
from dataclasses import dataclass, field

_GAP = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_REDIRECT = re.compile(r"(?:\d{0,3}|&)(<<<|<<-?|>>|[<>]&|>\||[<>](?!\())")
_OPERATOR = re.compile(r";;&?|;&|&&|\|\||\|&|[;&|()\n]")
_SINGLE_QUOTED = re.compile(r"""'[^']*'|\$'(?:\\.|[^\\'])*'""", re.DOTALL)
_BACKTICKED = re.compile(r"`(?:\\.|[^\\`])*`", re.DOTALL)
_ORDINARY = re.compile(r"[\w/.,:@%+=-]+")
_BRACKETS = {"{": "}", "(": ")"}


class UnclosedQuote(Exception):
    """A quote is still open at the end of the script."""

    def __init__(self, line: int) -> None:
        self.line = line


class TooMuch(Exception):
    """The script has used up its `Effort`."""


class Effort:
    """One allowance for all the work on a script, since a short one can branch without end."""

    def __init__(self) -> None:
        self._left = 1_000_000

    def spend(self, units: int) -> None:
        self._left -= units
        if self._left < 0:
            raise TooMuch


@dataclass
class Token:
    """A word or an operator. `inner` holds the tokens of each substitution in it."""

    text: str
    line: int
    is_operator: bool = False
    is_quoted: bool = False
    is_glob: bool = False
    inner: list[list["Token"]] = field(default_factory=list)


def split(text: str, effort: Effort, line: int = 1) -> list[Token]:
    return _Reader(text, effort, line).tokens()


class _Reader:
    def __init__(self, text: str, effort: Effort, line: int) -> None:
        self.text = text
        self.effort = effort
        self.line = line
        self.at = 0

    def take(self, count: int = 1) -> str:
        taken = self.text[self.at : self.at + count]
        self.effort.spend(2)
        self.at += len(taken)
        self.line += taken.count("\n")
        return taken

    def take_match(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self.text, self.at)
        return self.take(len(match[0])) if match else ""

    def take_until(self, end: str) -> str:
        found = self.text.find(end, self.at)
        taken = self.take((len(self.text) if found < 0 else found) - self.at)
        self.take(len(end))
        return taken

    def sees(self, *starts: str) -> bool:
        return self.text.startswith(starts, self.at)

    def tokens(self, *, nested: bool = False) -> list[Token]:
        tokens: list[Token] = []
        documents: list[str] = []
        depth = 0
        while True:
            self.take_match(_GAP)
            line = self.line
            if self.at == len(self.text):
                return tokens
            if self.sees("(("):
                tokens += [Token("((", line), Token(self.bracketed(), line)]
            elif redirect := self.take_match(_REDIRECT):
                self.take_match(_GAP)
                target = self.word()
                if redirect.lstrip("0123456789") in ("<<", "<<-"):
                    documents.append(target.text)
                elif target.inner or redirect == "<<<":
                    tokens.append(target)
            elif operator := self.take_match(_OPERATOR):
                depth += (operator == "(") - (operator == ")")
                if nested and depth < 0:
                    return tokens
                tokens.append(Token(operator, line, is_operator=True))
                while operator == "\n" and documents:
                    if self.at == len(self.text) or self.take_until("\n").strip() == documents[0]:
                        del documents[0]
            else:
                tokens.append(self.word())

    def bracketed(self) -> str:
        start = self.at
        opener = self.take()
        depth = 1
        while depth and (char := self.take()):
            depth += (char == opener) - (char == _BRACKETS[opener])
        return self.text[start : self.at]

    def word(self) -> Token:
        word = Token("", self.line)
        in_quotes = False
        while self.at < len(self.text):
            start = self.at
            is_array = self.sees("(") and word.text.endswith("=")
            self.effort.spend(3 + len(word.text) // 1000)
            if ordinary := self.take_match(_ORDINARY):
                word.text += ordinary
            elif self.sees("${", "$(("):
                word.text += self.take() + self.bracketed()
            elif self.sees("$(") or (not in_quotes and (is_array or self.sees("<(", ">("))):
                self.take_until("(")
                tokens = self.tokens(nested=True)
                word.inner += [inner for item in tokens for inner in item.inner] if is_array else [tokens]
                word.text += self.text[start : self.at] if is_array else "$()"
            elif self.sees("`"):
                line = self.line
                if not (quoted := self.take_match(_BACKTICKED)):
                    raise UnclosedQuote(line)
                word.inner.append(split(re.sub(r"\\([`$\\])", r"\1", quoted[1:-1]), self.effort, line))
                word.text += "$()"
            elif self.sees("$?", "$*"):
                word.text += self.take(2)
            elif self.sees("\\"):
                pair = self.take(2)
                stays_escaped = in_quotes and pair[1:] not in '"$`\\'
                if pair != "\\\n":
                    word.text += pair if stays_escaped else pair[1:]
            elif self.sees('"'):
                self.take()
                word.is_quoted = True
                in_quotes = not in_quotes
            elif in_quotes:
                word.text += self.take()
            elif self.sees("'", "$'"):
                if not (quoted := self.take_match(_SINGLE_QUOTED)):
                    raise UnclosedQuote(word.line)
                word.is_quoted = True
                word.text += quoted.removeprefix("$")[1:-1]
            elif self.sees(*" \t\n;&|()<>"):
                break
            else:
                word.is_glob |= self.sees("*", "?", "[")
                word.text += self.take()
        if in_quotes:
            raise UnclosedQuote(word.line)
        return word
