"""Finds and redacts secrets in what is about to be published."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from rlconsole import secrets
from rlconsole.config.formats.drafts import replacing
from rlconsole.errors import Refused, UserError
from rlconsole.escapes import Unescaped
from rlconsole.redaction import archives, trufflehog
from rlconsole.redaction.secret_values import NOTHING_KEPT, Keeping, Value, add_value, hint_of
from rlconsole.secrets import LAUNCH, SHAPES, Span, bulk_finder, decode, encode, forms, marker, without

CHUNK = 2**20
AHEAD = secrets.LONGEST_SECRET
BEHIND = secrets.LONGEST_LEAD
MOST_FINDINGS = 1000
LEAST_LEARNED = 6
SHORT_TEXT = 64
MOST_CLEAN_TEXTS = 10_000
_HOST = re.compile(rb"@[\w.-]{1,60}")
_PLAIN_WORD = re.compile(rb"[a-z_]{1,11}")

_VERBATIM = re.compile(
    r".*\.(?:safetensors|pt|pth|ckpt|gguf|onnx|distcp|h5|msgpack|bin|tiktoken)|(?:tokenizer|spiece|sentencepiece).*\.model"
    r"|(?:tokenizer|tokenizer_config|vocab|added_tokens|special_tokens_map|tekken)\.json|(?:vocab|merges)\.txt"
)


def is_verbatim(name: str) -> bool:
    """Weights and tokenizer files, which a changed byte would break."""
    return bool(_VERBATIM.fullmatch(name.rpartition("/")[2]))


@dataclass(frozen=True)
class SecretFinding:
    """Where a secret was found, and of which kind it is."""

    shape: str
    location: str
    line: int
    context: str


@dataclass(frozen=True)
class FoundSecrets:
    """What a Redactor met in some files. Values that were kept are in `values` alone."""

    findings: tuple[SecretFinding, ...]
    count: int
    values: tuple[Value, ...]


class Redactor:
    """Replaces secrets in texts and files, except those that the user keeps, and notes what it met."""

    def __init__(self, launched_with: Sequence[str] = (), keeping: Keeping = NOTHING_KEPT) -> None:
        self.findings: list[SecretFinding] = []
        self.count = 0
        self.keeping = keeping
        self._values: dict[str, Value] = {}
        self._originals = {form: encode(value) for value in launched_with for form in forms(value)}
        self.scanners = ["patterns"]
        # What trufflehog reported, by real path, which may be in a form that no literal matches.
        self.reported: dict[Path, SecretFinding] = {}
        self._literals = dict.fromkeys(self._originals, LAUNCH) | secrets.in_environment()
        self._finder = bulk_finder(self._literals)
        # Most of a trace's strings are the same few keys and names.
        self._clean_texts: set[str] = set()

    def take(self) -> FoundSecrets:
        """All that was noted since the last call."""
        found = FoundSecrets(tuple(self.findings), self.count, tuple(self._values.values()))
        self.findings = []
        self.count = 0
        self._values = {}
        return found

    def text(self, text: str, location: str, line: int = 1) -> str:
        if len(text) <= SHORT_TEXT and text in self._clean_texts:
            return text
        data = encode(text)
        if not (spans := self._spans(text, data)):
            return text
        self._note(data, spans, location, line)
        return decode(self._redacted(data, spans))

    def _spans(self, text: str, data: bytes) -> list[Span]:
        spans = self._finder.spans(data)
        if not spans and len(text) <= SHORT_TEXT and len(self._clean_texts) < MOST_CLEAN_TEXTS:
            self._clean_texts.add(text)
        return spans

    def copy(self, source: Path, target: Path, location: str) -> None:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with replacing(target, draft=target.with_name(f".{target.name}.part")) as file:
                write = self._write_archive if archives.kind_of(source) else self._write
                write(source, file, location)
        except OSError as error:
            fix = "Check the folder's permissions and your quota."
            raise UserError(str(target), f"cannot be written ({error.strerror})", fix) from None

    def _write(self, source: Path, file: BinaryIO, location: str) -> None:
        for data, spans, line in self._pieces(source):
            self._note(data, spans, location, line)
            file.write(self._redacted(data, spans))

    def _write_archive(self, source: Path, file: BinaryIO, location: str) -> None:
        """As it is if it is clean. Otherwise only one compressed file, such as a log, can be packed again."""
        before = self.count
        self.scan(source, location)
        if self.count == before:
            file.writelines(_read(source))
        elif pack := archives.packer(source):
            with archives.Unpacking() as unpacking, pack(file) as packed:
                for content in unpacking.contents(source):
                    packed.writelines(self._redacted(data, spans) for data, spans, _ in self._pieces(content))
        else:
            fix = "Unpack it there, or move it away. If the value is harmless, put it in a --keep-file."
            raise Refused(str(source), "it holds a secret, which cannot be redacted inside an archive", fix)

    def scan(self, path: Path, location: str) -> None:
        """Notes what `copy` would redact."""
        before = self.count
        with archives.Unpacking() as unpacking:
            contents = unpacking.contents(path)
            for content in contents:
                self._scan_bytes(content, location)
        if contents != [path] and self.count == before:  # the names in an archive are outside its files
            self._scan_bytes(path, location)

    def _scan_bytes(self, path: Path, location: str) -> None:
        for data, spans, line in self._pieces(path):
            self._note(data, spans, location, line)

    def check(
        self, path: Path, location: str, progress: Callable[[int], object] = lambda done: None
    ) -> list[SecretFinding]:
        """Notes and returns only firm findings. `progress` gets the bytes of this file done so far."""
        found: list[SecretFinding] = []
        done = 0
        for data, spans, line in self._pieces(path, has_tensors=True):
            found += self._note(data, spans, location, line, firm_only=True)[: MOST_FINDINGS - len(found)]
            done += len(data)
            progress(done)
        return found

    def learn(self, paths: Iterable[Path]) -> None:
        if not (program := shutil.which("trufflehog")):
            return
        for report in trufflehog.run(program, list(paths)):
            self.reported[Path(report.file)] = SecretFinding(report.shape, report.file, report.line, "")
            for value in report.values:
                # The second test keeps redacted output clean.
                if len(value) >= LEAST_LEARNED and not any(encode(value) in marker(shape.name) for shape in SHAPES):
                    self._literals |= dict.fromkeys(forms(value), report.shape)
        self._finder = bulk_finder(self._literals)
        self._clean_texts.clear()
        self.scanners = ["patterns", "trufflehog"]

    def name(self, name: str) -> str:
        """A file's name or path as it may be published. A secret in it is a finding, on line 0."""
        data = encode(name)
        if not (spans := self._finder.spans(data.replace(b"/", b"\0"))):  # a secret ends with its part of the path
            return name
        self._note(data.replace(b"\n", b" "), spans, name, 0)
        # Windows cannot check out a name with the marker's signs in it.
        return re.sub(r"<redacted:(\w+)>", r"redacted-\1", decode(self._redacted(data, spans)))

    def hide(self, text: str) -> str:
        """Redacts a name or a message, which is no finding. It hides kept values too, so it is not for publishing."""
        if text in self._clean_texts:
            return text
        data = encode(text)
        return decode(without(data, self._spans(text, data)))

    def _pieces(self, path: Path, has_tensors: bool = False) -> Iterator[tuple[bytes, list[Span], int]]:
        """The file in pieces that cut no secret, each with its spans and the number of its first line."""
        chunks = _read(path)
        data = next(chunks, b"")
        done = 0
        line = 1
        while True:
            more = next(chunks, b"")
            cut = max(done, len(data) - AHEAD) if more else len(data)
            # Past a weight file's header, an escape is a chance byte, and looking through it triples the time.
            is_text = not (has_tensors and done and b"\0" in data)
            spans = [
                span._replace(start=max(0, span.start - done), end=span.end - done)
                for span in self._finder.spans(data, through_escapes=is_text)
                if span.end > done and span.start < cut
            ]
            cut = max(cut, done + spans[-1].end) if spans else cut
            piece = data[done:cut]
            yield piece, spans, line
            if not more:
                return
            line += piece.count(b"\n")
            done = min(cut, BEHIND)
            data = data[cut - done :] + more

    def _value(self, data: bytes, span: Span) -> bytes:
        """A launch's secret is one value in all its encodings, and any secret is in all its colours."""
        value = Unescaped(data[span.start : span.end]).data
        return self._originals.get(value, value)

    def _redacted(self, data: bytes, spans: list[Span]) -> bytes:
        if kept := self.keeping.kept:
            spans = [span for span in spans if self.keeping.id_of(self._value(data, span)) not in kept]
        return without(data, spans)

    def _note(
        self, data: bytes, spans: list[Span], location: str, line: int, firm_only: bool = False
    ) -> list[SecretFinding]:
        found: list[SecretFinding] = []
        before = b""
        counted = 0
        done = 0
        location = self.hide(location) if spans else location
        for index, span in enumerate(spans):
            value = self._value(data, span)
            lead = data[done : span.start]
            if b"\n" not in value:  # only the last line is shown
                lead = lead[max(0, lead.rfind(b"\n")) :]
            if not _PLAIN_WORD.fullmatch(value):  # a user's name may be its password, which shows it to be harmless
                lead = lead.replace(value, marker(span.shape))
            # The context stops at the marker, as what follows an id is often its unrecognisable other half.
            before = (before + lead)[-40:].rpartition(b"\n")[2] + marker(span.shape)
            line += data.count(b"\n", counted, span.start)
            counted = span.start
            done = span.end
            if firm_only and not span.firm:
                continue
            finding = SecretFinding(span.shape, location, line, before.decode(errors="replace"))
            host = _HOST.match(data, span.end, spans[index + 1].start if index + 1 < len(spans) else len(data))
            if self._group(value, finding, host[0].decode() if host else "") not in self.keeping.kept:
                self.count += 1
                if len(found) < MOST_FINDINGS:
                    found.append(finding)
        self.findings += found[: MOST_FINDINGS - len(self.findings)]
        return found

    def _group(self, value: bytes, finding: SecretFinding, host: str) -> str:
        """Adds a finding to those of its value, and gives that value's id. The host helps to judge a password."""
        key = self.keeping.id_of(value)
        context = finding.context + host
        place = f"{finding.location}:{finding.line}" if finding.line else finding.location
        add_value(
            self._values, Value(key, finding.shape, hint_of(value), 1, {context.split()[-1]: f"{place}  {context}"})
        )
        return key


def _read(path: Path) -> Iterator[bytes]:
    try:
        # Without O_NONBLOCK, opening a FIFO waits for a writer.
        with open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise UserError(str(path), "is not a regular file", "Save its contents to a file first.")
            while chunk := file.read(CHUNK):
                yield chunk
    except OSError as error:
        raise UserError(
            str(path), f"cannot be read ({error.strerror})", "Check the path and its permissions."
        ) from None
