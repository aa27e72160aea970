"""What comparing runs needs: a W&B file's own account."""

import os
from typing import Optional

from rlconsole.probe.files import each, opened
from rlconsole.probe.metrics.records import WANDB_BLOCK, about_run, read_wandb
from rlconsole.probe.wire import Message

WANDB_START = 8 * WANDB_BLOCK
WANDB_HEAD = 128 * WANDB_BLOCK
WANDB_TAIL = 16 * WANDB_BLOCK


def wandb_about(seconds: float, path: str, start_only: bool = False) -> Optional[Message]:
    """[part, key, value] in the order written, from the start and the end of a .wandb file.

    The config is among its first records, so `start_only` reads far less.
    """

    def read(item: Message) -> Message:
        with opened(path) as (descriptor, info):
            tail = max(0, info.st_size - WANDB_TAIL) // WANDB_BLOCK * WANDB_BLOCK
            start = os.pread(descriptor, WANDB_START if start_only else WANDB_HEAD, 0)
            rows = read_wandb(start, 0, info.st_size, about_run)[0]
            end = b"" if start_only else os.pread(descriptor, WANDB_TAIL + WANDB_BLOCK, tail)
        rows += read_wandb(end, tail, info.st_size, lambda record: about_run(record, history=True))[0]
        return {"items": list({(row[0], tuple(row[1])): row for row in rows}.values())}

    return each(read, [{"path": path}], seconds)[0]
