"""Files' bytes, for fetching them."""

import os
from typing import List, Optional

from rlconsole.probe.files import each, opened
from rlconsole.probe.wire import Message

MAX_PIECE = 4 << 20


def pieces(seconds: float, wanted: List[Message]) -> List[Optional[Message]]:
    """The bytes at each `path` and `offset`, with the file's size and time once they were read."""

    def read(piece: Message) -> Message:
        with opened(piece["path"]) as (descriptor, _):
            data = os.pread(descriptor, min(piece["length"], MAX_PIECE), piece["offset"])
            info = os.fstat(descriptor)
        return {"data": memoryview(data), "size": info.st_size, "mtime": info.st_mtime}

    return each(read, wanted, seconds)
