"""Keeps secrets off the screen and out of what is published: their shapes, finding them, and masking them."""

from rlconsole.secrets.finder import LAUNCH, SecretFinder, Span, bulk_finder, forms, in_environment
from rlconsole.secrets.masking import LineMasker, decode, encode, found_in, marker, mask, part_without, without
from rlconsole.secrets.shapes import BLOCK_SIGN, LONGEST_LEAD, LONGEST_SECRET, SHAPES, says_secret

__all__ = [
    "BLOCK_SIGN",
    "LAUNCH",
    "LONGEST_LEAD",
    "LONGEST_SECRET",
    "SHAPES",
    "LineMasker",
    "SecretFinder",
    "Span",
    "bulk_finder",
    "decode",
    "encode",
    "forms",
    "found_in",
    "in_environment",
    "marker",
    "mask",
    "part_without",
    "says_secret",
    "without",
]
