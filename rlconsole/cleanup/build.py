"""This very installation, as an id and as a wheel. Run as a module, it prints the id."""

import base64
import functools
import hashlib
import io
import zipfile
from importlib import metadata
from pathlib import Path

import rlconsole
from rlconsole.config.paths import shipped

WHEEL = f"rlconsole-{rlconsole.__version__}-py3-none-any.whl"


def _files() -> dict[str, bytes]:
    package = Path(rlconsole.__file__).parent
    roots = {"rlconsole": package} | {f"rlconsole/data/{name}": shipped(name) for name in ("themes", "cluster_configs")}
    return {
        f"{prefix}/{path.relative_to(root).as_posix()}": path.read_bytes()
        for prefix, root in roots.items()
        for path in root.rglob("*")
        if path.suffix in (".py", ".yaml", ".sql", ".sh")
    }


@functools.cache
def build_id() -> str:
    """The version alone would not tell two commits apart."""
    digest = hashlib.sha256(repr(sorted(_files().items())).encode()).hexdigest()
    return f"{rlconsole.__version__}+{digest[:10]}"


def wheel() -> bytes:
    info = f"rlconsole-{rlconsole.__version__}.dist-info"
    version = rlconsole.__version__
    needs = "".join(
        f"Requires-Dist: {requirement}\n"
        for requirement in metadata.requires("rlconsole") or ()
        if "extra ==" not in requirement
    )
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: rlconsole\nVersion: {version}\nRequires-Python: >=3.11\n{needs}",
        "WHEEL": "Wheel-Version: 1.0\nGenerator: rlconsole\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nrlconsole = rlconsole.cli.main:program\n",
    }
    files = _files() | {f"{info}/{name}": text.encode() for name, text in about.items()}
    record = ""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record += f"{name},sha256={digest},{len(data)}\n"
        archive.writestr(f"{info}/RECORD", f"{record}{info}/RECORD,,\n")
    return buffer.getvalue()


if __name__ == "__main__":
    print(f"\n{build_id()}")
