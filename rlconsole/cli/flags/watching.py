"""Looking at jobs, curves and logs."""

from typing import Any

from rlconsole.cli.flags import BY, TARGET, command, count


def add(commands: Any) -> None:
    demo = command(commands, "demo", "commands.console.demo", "open the console on made-up clusters")
    demo.add_argument("--troubles", action="store_true", help="show a bad night, with every kind of trouble")
    for name, about in (("jobs", "list your Slurm jobs"), ("runs", "list your runs, with their verdicts and reward")):
        parser = command(commands, name, f"commands.listing.{name}", about, asks="clusters")
        parser.add_argument("--cluster", action="append", metavar="NAME", help="only this cluster")

    about = "draw a run's reward and its EMA, or any metric"
    parser = command(commands, "metrics", "commands.metrics.metrics", about, asks="targets")
    parser.add_argument("target", nargs="+", metavar="TARGET", help=f"{TARGET}, or wandb:ENTITY/PROJECT/RUN")
    parser.add_argument("--key", default="reward", help="another metric, or 'age' for trajectory age")
    parser.add_argument("--keys", action="store_true", help="list the metrics")
    parser.add_argument("--csv", action="store_true", help="print the points as CSV")
    parser.add_argument("--from", dest="since", type=count, metavar="STEP", help="leave out earlier steps")
    parser.add_argument("--to", dest="until", type=count, metavar="STEP", help="leave out later steps")
    parser.add_argument("--log", action="store_true", help="draw on a log scale")
    parser.add_argument("--time", action="store_true", help="draw against training time")

    about = "give a run the folder that holds its metrics, or choose its reward"
    parser = command(commands, "attach", "commands.attach.attach", about)
    parser.add_argument("target", metavar="TARGET", help="CLUSTER:JOB or a run's name")
    about = "a folder or a file on the run's cluster. Without it, the candidates are listed"
    parser.add_argument("folder", nargs="?", metavar="FOLDER", help=about)
    parser.add_argument("--reward", metavar="KEY", help="the metric to show as the reward")
    parser.add_argument("--forget", action="store_true", help="undo what was chosen for the run's script")

    parser = command(commands, "best", "commands.metrics.best", "pick the best checkpoint, by reward or evaluation")
    parser.add_argument("folder", metavar="DIR", help="an experiment's folder, CLUSTER:JOB or a run's name")
    parser.add_argument("--logs", nargs="+", default=[], metavar="PATH", help="its logs, if they are not in the folder")
    about = "which value counts where a run's jobs redo steps (default first)"
    parser.add_argument("--overlap", choices=("first", "last"), default="first", help=about)
    parser.add_argument("--by", default="", metavar="KEY", help=BY)

    parser = command(commands, "logs", "commands.logs.logs", "print the end of a run's log", asks="targets")
    parser.add_argument("target", nargs="+", metavar="TARGET", help=TARGET)
    parser.add_argument("-n", "--lines", type=count, default=100, metavar="N", help="how many lines (default 100)")
    parser.add_argument("--all", action="store_true", help="from the start")
    parser.add_argument("-f", "--follow", action="store_true", help="keep printing until the job ends")
    parser.add_argument("--stderr", action="store_true", help="stderr instead of stdout")
    parser.add_argument("--grep", default="", metavar="PATTERN", help="'A !B' keeps lines that match A and not B")

    parser = command(commands, "stacks", "commands.stacks.stacks", "show where a running job's processes are")
    parser.add_argument("target", metavar="TARGET", help="CLUSTER:JOB or a run's name")

    parser = command(commands, "cancel", "commands.cancel.cancel", "cancel runs, their queued retries first")
    parser.add_argument("target", nargs="+", metavar="TARGET", help="CLUSTER:JOB or a run's name")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser.add_argument("--only", action="store_true", help="just the named job, which releases its retry")
    command(commands, "nodes", "commands.nodes.nodes", "list faulty nodes, with evidence for the site's support")
