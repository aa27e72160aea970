"""What the tests of syncing and benchmarking fetch and compare."""

NAME = "2026-03-30_22-10-27_dig_s201"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
