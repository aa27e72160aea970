"""Safetensors files with chosen bytes in them."""

import json
import math
import struct

SOUND, NAN = struct.pack("<4f", 1, -2, 0, 3e38), struct.pack("<4f", 1, -2, math.nan, 0)


def safetensors(tensors, padding=0):
    """From {name: (dtype, bytes an element, data)}. The padding moves the data off its alignment."""
    header, at = {"__metadata__": {"format": "pt"}}, 0
    for name, (dtype, width, data) in tensors.items():
        header[name] = {"dtype": dtype, "shape": [len(data) // width], "data_offsets": [at, at + len(data)]}
        at += len(data)
    text = json.dumps(header, sort_keys=True).encode() + b" " * padding
    return struct.pack("<Q", len(text)) + text + b"".join(data for _, _, data in tensors.values())


def write_floats(shard, data):
    shard.write_bytes(safetensors({"lm_head.weight": ("F32", 4, data)}))
