"""The lints."""

from typing import Any

from rlconsole.cli.flags import command, count

PLACE = "a path here, or CLUSTER:/PATH"


def add(commands: Any) -> None:
    about = "find mistakes before the GPU hours are spent"
    kinds = command(commands, "lint", "", about).add_subparsers(metavar="KIND", required=True)
    parser = command(kinds, "demo-buffer", "workflows.lint.demo_buffer", "check an RLinf demo buffer")
    parser.add_argument("folder", metavar="DIR", help=PLACE)
    parser.add_argument("--ranks", type=count, default=1, metavar="N", help="how many actor ranks share it")
    parser.add_argument("--min-size", type=count, default=1, metavar="N", help="demo_buffer.min_buffer_size")
    parser.add_argument("--fix", action="store_true", help="show the repair, ask, and keep a backup")
    parser.add_argument("-y", "--yes", action="store_true", help="with --fix, do not ask")
    parser = command(kinds, "script", "workflows.lint.script", "check a batch script")
    parser.add_argument("file", metavar="FILE", help=PLACE)
    parser = command(kinds, "overrides", "workflows.lint.overrides", "check Hydra overrides against their base YAML")
    parser.add_argument("file", metavar="YAML", help=PLACE)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
