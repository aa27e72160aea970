"""What secrets look like. One table keeps them off the screen and out of what is published."""

import binascii
import re
from collections.abc import Callable
from typing import NamedTuple

Match = re.Match[bytes]
# Bytes to keep in view on each side of a cut: the longest secret, and the longest name before one.
LONGEST_SECRET = 2**15
LONGEST_LEAD = 2**11
BLOCK_SIGN = "PRIVATE KEY"
"""Is in every secret that goes on for more lines than LONGEST_LEAD holds."""


class SecretShape(NamedTuple):
    """One kind of secret, and how it is recognised."""

    name: str
    hint: str  # finds where `pattern` may match; RE2 reads it too, so it has no lookarounds
    pattern: str  # one that needs context names the part to hide `secret`
    accept: Callable[[Match], object] = bool


_QUOTE = r"""\\{0,7}["']"""
_WORD = (
    r"(?i:token|secret|passw(?:or)?d|passphrase|"
    r"(?:api|access|secret|role|private|service|auth|master|signing|wandb|supabase|daytona|openai|anthropic)[_-]?key)"
)
_NAME = rf"{_WORD}(?:_[A-Za-z0-9]+){{0,2}}"
_SIGN = rf"(?:{_QUOTE}\]?)?(?:: str)?[ \t]{{0,40}}(?::[-=]|[=:])[ \t]{{0,40}}"
_FLAG_GAP = rf"(?: {{1,8}}|{_QUOTE}, ?)"
_BARE = r"""[^\x00-\x20"'`\\,;<>()\[\]{}]"""
# Not a call or an index, which is most of what follows these names in code.
_BARE_HINT = rf"""{_BARE}{{6,31}}(?:[\x00-\x20"'`\\,;<>)\]{{}}:.]|$)|{_BARE}{{32}}"""
# Escapes, YAML's '' among them, are taken whole and a bare quote never is, so that JSON and YAML stay valid.
_QUOTED = r"""(?>\\{3}"|\\[^n\n']|\\(?=')|''|[^"'\\\n]){1,200}?(?=(?P=quote))(?(twice)|(?!''))"""
_VALUE = (
    rf"(?P<quote>(?P<twice>'')|{_QUOTE})?+"
    rf"(?P<secret>(?(quote)(?![ ,:)\]}}])(?:{_QUOTED}|{_BARE}{{1,4096}})|{_BARE}{{1,4096}}(?<![:.])))"
)
_NEWLINE = r"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"
# What Ray, torchrun, `srun --label` or a logger's clock puts before every line.
_LABEL = (
    r"(?:\([\w.: ]{0,80}pid=\d+[\w=,.: ]{0,50}\) |\[[\w:., -]{1,40}\]:? ?| {0,3}\d{1,4}: "
    r"|[\d-]{10}[ T][\d:.,Z]{8,16} )"
)
_LINE_BREAK = rf"[ \t]*(?:#[^\r\n\\]*)?{_NEWLINE}"
_LINE_GAP = rf"(?:{_LINE_BREAK}{_LABEL}{{0,2}})++"
_LINE_END = rf"(?=(?:{_QUOTE}){{0,3}}[,\]]?[ \t]*(?:{_NEWLINE}|#|$|{_QUOTE}[,}}]))"
_FLAG = rf"(?:[a-z]+[_-]){{0,3}}{_WORD}"
_AFTER_NAME = rf"(?:{_QUOTE})?:(?: +[|>][-+]?)?"
_BRACKET = rf"(?:{_QUOTE}\]?)? ?[=:] ?\("  # which Python's formatters put around a long value
# A value that is not indented belongs to the name above only if it looks like a key.
_INDENT_OR_KEY = r"(?:[ \t]+|(?=[\w+/=-]{16})(?=[\w+/=-]{0,200}\d)(?=[\w+/=-]{0,200}[A-Za-z]{2}|[0-9a-f]{32}))"
_AFTER_FLAG = rf"(?:(?:{_QUOTE})?,?| +\\{{1,4}})"
_BELOW_FLAG = rf"{_AFTER_FLAG}{_LINE_GAP}[ \t]*(?:- +)?"
_PEM = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_PEM_GAP = rf"(?:\s|\\{{1,4}}[nr]|{_QUOTE}[\s,+]{{1,40}}{_QUOTE}){{1,40}}+"
_IN_PEM = r"""(?:(?!-----|<redacted:)[^"'])"""
# The second kind of line comes after a header or a log's own prefix, so only a full one counts.
_PEM_LINE = rf"(?:{_PEM_GAP}[A-Za-z0-9+/=]{{16,4096}}|{_IN_PEM}{{1,400}}?[A-Za-z0-9+/=]{{64,4096}})"
_PEM_LAST_LINE = rf"{_NEWLINE}{_LABEL}{{0,2}}[ \t]*(?:[A-Za-z0-9+/=]{{4}}){{1,15}}(?={_NEWLINE}|$)"
_BASIC = rf"(?i:authorization){_SIGN}(?:b?{_QUOTE})?[Bb]asic +"
_URL_USER = r"""[^\x00-\x20/:"'\\<>]{0,100}"""
_URL_PASSWORD = r"""[^\x00-\x20/"\\<>]"""

_EDGE = rb"(?:\A|[^A-Za-z0-9]|\\[nrtbf]|\\u[0-9a-fA-F]{4}|(?:%|\\x)[0-9a-fA-F]{2}|\[[0-9;?]*[A-Za-z]|\(B)\Z"
_HARMLESS_NAME = (
    rb"(?i)(?:^|[_.-])(?:[eb]o[sti]|pad|unk|sep|cls|mask|image|video|audio|start|end|stop|next|last|special|per|max)"
    rb"_?token|_(?:path|file|dir|ids?|name|url|env|var|type|hash|len|length|count|limit|mode|prefix|pattern|field)$"
)
_NO_VALUE = (
    rb"(?i)[$<{\[~?=]|%[(s]|\.{1,2}/|(?:.{0,8}[*x.]{4,}.{0,4}|-?infinity|undefined|required|optional|string)$|your[ _-]"
)
_IDENTIFIER = rb"_*[A-Za-z]+\d{0,3}(?:[_.]+[A-Za-z]+\d{0,3})+"
_ENDS_IN_WORD = re.compile(f"{_WORD}$".encode())
_TYPE = rb"(?:[A-Z][a-z]{2,}|Or)+"


def _starts_word(match: Match) -> object:
    return re.compile(_EDGE).search(match.string, max(0, match.start() - 24), match.start())


def _is_user_and_password(match: Match) -> bool:
    """A word such as YOUR_CREDENTIALS is no base64 of `user:password`."""
    value = match["secret"].rstrip(b"=")
    return re.match(rb"[ -~]*:", binascii.a2b_base64(value[: len(value) // 4 * 4])) is not None


def has(value: bytes, *patterns: bytes) -> bool:
    return all(re.search(pattern, value) for pattern in patterns)


def is_value(match: Match) -> bool:
    """Tells a secret from the code, prose and settings that follow the same names."""
    value = match["secret"]
    sign = match["sign"]
    quoted = bool(match["quote"])
    if not quoted and b" =" in sign and len(value) < 16 and value.isascii():
        return False  # an assignment in code, which is the most common by far
    if len(value) < 6 or re.match(_NO_VALUE, value) or b"<redacted:" in value:
        return False
    if value.replace(b"_", b"").replace(b".", b"").isalpha() and _ENDS_IN_WORD.search(value):
        return False  # another variable
    before = match.string[max(0, match.start() - 40) : match.start()]
    name = re.split(rb"\\[nrt]|\[[0-9;]*m|[^\w.-]", before)[-1] + match["name"]
    after = match.string[match.end() : match.end() + 1]
    password = b"pass" in match["name"].lower()
    variable = name.isupper() and sign in (b"=", b":-", b":=")
    if re.search(_HARMLESS_NAME, name) or (not quoted and (after in (b"(", b"[") or value[0] in b"&*!|-")):
        return False
    if value.startswith(b"/") and not has(value, rb"^[A-Za-z0-9+/]{40}$", rb"[A-Z]", rb"\d"):
        return False
    if re.fullmatch(rb"[\d_.+-]+(?:[eE][+-]?\d{1,3})?", value):
        return password and (quoted or variable)
    if b" " in value or not value.isascii():
        return password and has(value, rb"[A-Za-z0-9]") and not has(value, rb"(?i)pass(?:word|phrase)")
    if variable or (password and quoted):
        return True
    if re.fullmatch(_IDENTIFIER, value) and not quoted and not (password and b":" in sign):
        return False
    if not quoted and b":" in sign and re.fullmatch(_TYPE, value):
        return False
    if re.search(rb"(?i)token_(?!override|value|secret|\d)", name) and not name.isupper():
        return False
    if has(value, rb"[A-Za-z]", rb"\d"):
        return password or len(value) >= 8
    if password and sign == b"=" and after not in (b",", b")"):
        return True
    return len(value) >= 8 and name.lower() != b"token" and (quoted or has(value[1:], rb"[A-Z]", rb"[a-z]"))


def _key(name: str, prefix: str, letters: str, least: int, unless: str = "(?!)") -> SecretShape:
    hint = f"{prefix}{letters}{{{least}}}"
    return SecretShape(name, hint, rf"(?!{unless}){hint}(?:{letters}|_){{0,4096}}", _starts_word)


# Where two overlap, the earlier one names the finding.
SHAPES = (
    SecretShape(
        "pem_private_key",
        f"-----BEGIN {_PEM}",
        rf"-----BEGIN {_PEM}(?:{_IN_PEM}{{1,16000}}+-----END {_PEM}"
        rf"|{_PEM_LINE}{{1,200}}(?:(?:{_PEM_GAP}[\w+/=]+)?{_PEM_GAP}-----END {_PEM}|{_PEM_LAST_LINE})?)",
    ),
    SecretShape("jwt", r"eyJ[\w-]{8}", r"eyJ[\w-]{8,4096}+\.[\w-]{8,16000}+\.[\w-]{8,4096}", _starts_word),
    SecretShape("aws_access_key", "A[KS]IA[A-Z0-9]{16}", "A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])", _starts_word),
    _key("anthropic_key", "sk-ant-", r"[\w-]", 16),
    _key("openai_key", "sk-", r"[\w-]", 20, unless=r"sk-(?:ssh|ecdsa)-|sk(?:[_-]+[a-z]{1,14}){2,20}(?![\w-])"),
    _key("huggingface_token", "hf_", "[A-Za-z0-9]", 20),
    _key("github_token", "gh[pousr]_", "[A-Za-z0-9]", 20),
    _key("github_token", "github_pat_", r"\w", 20),
    _key("supabase_key", "sb_secret_", r"[\w-]", 16),
    _key("supabase_key", "sbp_", "[A-Za-z0-9]", 32),
    _key("daytona_key", "dtn_", "[A-Za-z0-9]", 20),
    _key("wandb_key", "wandb_v1_", r"\w", 20),
    SecretShape(
        "wandb_key",
        "wandb[ .]login|WANDB_API_KEY",
        rf"(?:wandb[ .]login(?: +(?:--\w+ +){{0,4}}|\((?:key=)?)|WANDB_API_KEY{_SIGN})(?:{_QUOTE})?"
        r"(?P<secret>[\w-]{40,200})",
    ),
    SecretShape(
        "url_password",
        f"://{_URL_USER}:{_URL_PASSWORD}+@",
        rf"(?<=[a-z0-9]{{2}})://{_URL_USER}:(?![${{]|\*+@|\d{{1,5}}[,?#'])(?P<secret>{_URL_PASSWORD}{{1,4096}})@[\w\[${{]",
    ),
    SecretShape(
        "bearer_token", r"[Bb]earer +[\w.~+/=-]{20}", r"[Bb]earer +(?![A-Z_]+\b)(?P<secret>[\w.~+/=-]{20,4096})"
    ),
    SecretShape(
        "basic_credentials",
        rf"{_BASIC}[A-Za-z0-9+/]{{8}}",
        rf"{_BASIC}(?P<secret>[A-Za-z0-9+/]{{8,4096}}={{0,2}})",
        _is_user_and_password,
    ),
    SecretShape(
        "named_secret",
        f"{_NAME}{_SIGN}(?:{_QUOTE}[^ ,]|{_BARE_HINT})",
        f"(?P<name>{_NAME})(?P<sign>{_SIGN}){_VALUE}",
        is_value,
    ),
    SecretShape(
        "named_secret",
        f"--{_FLAG}(?:{_FLAG_GAP}|{_AFTER_FLAG}{_LINE_BREAK})",
        f"--(?P<name>{_FLAG})(?P<sign>{_BELOW_FLAG}|{_FLAG_GAP}){_VALUE}",
        is_value,
    ),
    SecretShape(
        "named_secret",
        f"{_NAME}{_AFTER_NAME}{_LINE_BREAK}",
        f"(?P<name>{_NAME})(?P<sign>{_AFTER_NAME}{_LINE_GAP}{_INDENT_OR_KEY}){_VALUE}{_LINE_END}",
        is_value,
    ),
    SecretShape(
        "named_secret",
        f"{_NAME}{_BRACKET}{_LINE_BREAK}",
        rf"(?P<name>{_NAME})(?P<sign>{_BRACKET}{_LINE_GAP}[ \t]*)(?={_QUOTE}){_VALUE}{_LINE_END}",
        is_value,
    ),
    SecretShape(
        "named_secret",
        rf"{_WORD} (?:{_QUOTE})?[\w-]{{32}}",
        rf"(?P<name>{_WORD})(?P<sign> )(?=(?:{_QUOTE})?[\w-]{{32}}){_VALUE}",
        is_value,
    ),
)


def says_secret(variable: str) -> bool:
    return bool(re.search(f"{_NAME}$", variable)) and not re.search(_HARMLESS_NAME, variable.encode(errors="replace"))
