"""The binary files that the made-up trainers leave: tiny exports, and an offline W&B run."""

import json
import struct
import zlib
from pathlib import Path

BLOCK = 32768


def export(folder: Path, step: int) -> None:
    policy = folder / "exports" / f"global_step_{step}" / "policy"
    policy.mkdir(parents=True, exist_ok=True)
    header = json.dumps({"weight": {"dtype": "U8", "shape": [8], "data_offsets": [0, 8]}}).encode()
    (policy / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + step.to_bytes(8))
    (policy / "config.json").write_text('{"model_type": "demo"}')
    (policy / "tokenizer.json").write_text('{"model": {"vocab": {}}}')


def wandb_file(folder: Path) -> Path:
    return folder / "wandb" / "offline-run-20260330_120000-demo" / "run-demo.wandb"


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _field(number: int, body: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(body)) + body


def _items(number: int, values: dict[str, float]) -> bytes:
    return b"".join(
        _field(number, _field(1, key.encode()) + _field(16, json.dumps(value).encode()))
        for key, value in values.items()
    )


def log_to_wandb(folder: Path, step: int, values: dict[str, float]) -> None:
    _append(folder, _field(2, _items(1, values) + _field(2, b"\x08" + _varint(step))))


def name_run(folder: Path, name: str) -> None:
    _append(folder, _field(17, _field(8, name.encode())))


def log_usage(folder: Path, at: float, values: dict[str, float]) -> None:
    _append(folder, _field(7, _field(2, b"\x08" + _varint(int(at))) + _items(3, values)))


def _append(folder: Path, record: bytes) -> None:
    wandb_file(folder).parent.mkdir(parents=True, exist_ok=True)
    with wandb_file(folder).open("ab") as file:
        file.write(b"" if file.tell() else b":W&B\xe1\xbe\0")
        first = True
        while record:
            if (room := BLOCK - file.tell() % BLOCK) < 7:
                file.write(bytes(room))
                continue
            part = record[: room - 7]
            record = record[room - 7 :]
            kind = (2 if first else 3) if record else (1 if first else 4)
            file.write(struct.pack("<IHB", zlib.crc32(bytes([kind]) + part), len(part), kind) + part)
            first = False
