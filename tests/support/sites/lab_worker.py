"""What the lab's account needs to install a cleanup's worker with no index."""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support import unavailable


def dependencies(scratch):
    """This environment's, where the lab's account can read them, so that pip needs no index."""
    source, copy = Path(sysconfig.get_path("purelib")), scratch / "dependencies"
    if not copy.exists():
        kept = [one for one in source.iterdir() if not re.search("rlconsole|^pip|mypy", one.name)]
        copy.mkdir()
        if subprocess.run(["cp", "-al", *kept, copy], capture_output=True).returncode:
            subprocess.run(["cp", "-a", *kept, copy], check=True)
    return copy


def lab_accounts_python(cluster):
    """One of this version, so that it can use this environment's packages."""
    name = f"python3.{sys.version_info.minor}"
    places = (f"/usr/bin/{name}", f"{sys.base_prefix}/bin/{name}")
    found = cluster.run("sh", "-c", 'for python; do [ -x "$python" ] && echo "$python"; done; true', "sh", *places)
    return found.splitlines()[0] if found else unavailable(f"the lab's account has no {name}")
