"""Cleanups and the secret scan."""

from typing import Any

from rlconsole.cli.flags import BY, command, count


def add(commands: Any) -> None:
    about = "publish a finished run, prove it, and then delete it"
    actions = command(commands, "cleanup", "", about).add_subparsers(metavar="ACTION", required=True)
    plan = command(
        actions, "plan", "workflows.cleanup.plan", "show what would be cancelled, uploaded, registered and deleted"
    )
    run = command(actions, "run", "workflows.cleanup.run", "do it, asking as it goes; run it again to resume")
    convert = command(
        actions, "convert", "workflows.cleanup.convert", "make a model of a sharded checkpoint, in a Slurm job"
    )
    for parser in (plan, run, convert):
        flag = parser.add_argument
        needed = "required if the run does not say: " if parser is run else ""
        flag("folder", metavar="DIR", help="the experiment's folder, here or as CLUSTER:/PATH")
        flag("--base-model", default="", metavar="ID", help=f"{needed}the exact repo that it trained from")
        flag(
            "--dataset", action="append", default=[], metavar="ID", help=f"{needed}what it trained on; may be repeated"
        )
        flag("--step", type=count, metavar="N", help="this checkpoint instead of the EMA's")
        flag("--by", default="", metavar="KEY", help=BY)
        flag(
            "--overlap",
            choices=("first", "last"),
            default="first",
            help="which value counts where a run's jobs redo steps",
        )
        flag("--license", default="", metavar="ID", help="for a new model card, such as apache-2.0")
        flag("--private", action="store_true", help="make the repos private")
        flag("--model-repo", default="", metavar="ID", help="instead of the configured pattern")
        flag("--trace-repo", default="", metavar="ID", help="instead of the configured pattern")
        flag("--launch-config", default="", metavar="FILE", help="instead of rebuilding it from the Hydra arguments")
        flag("--logs", nargs="+", default=[], metavar="PATH", help="logs of the run besides those in the folder")
        flag("--trials", default="", metavar="DIR", help="the run's trials or dumps, if they are not in the folder")
        flag("--trials-a-task", type=count, metavar="N", help="export more trials than this as a job array")
        flag("--skip", choices=("traces", "logs"), action="append", default=[], help="if they are lost")
        sources = ("name", "notes", "launch")
        flag("--overrule", choices=sources, action="append", default=[], help="if it names a wrong base model")
        flag("--cluster", default="", metavar="NAME", help="whose scheduler to ask")
        flag("--delete-duplicate-repo", action="store_true", help="with the trainer's duplicate row, its repo too")
    run.add_argument("-y", "--yes", action="store_true", help="answer the publishing questions; it never deletes")
    run.add_argument(
        "--overwrite", action="store_true", help="publish over other weights, traces or edits in the repos"
    )
    run.add_argument("--keep-file", metavar="FILE", help="harmless values to publish unredacted, one on each line")
    run.add_argument("--ask-again", action="store_true", help="forget the earlier answers about secrets")
    convert.add_argument("-y", "--yes", action="store_true", help="submit the job without asking")
    plan.add_argument("--card", action="store_true", help="print the model card instead")
    for parser in (plan, convert):
        parser.set_defaults(keep_file=None, ask_again=False)
    run.add_argument("--delete", metavar="JOB_NAME", help="delete the folder once all is verified")
    command(actions, "status", "workflows.cleanup.status", "read a cleanup's journal, or list them").add_argument(
        "folder", nargs="?", metavar="DIR"
    )
    parser = command(commands, "scan", "workflows.scan.scan", "look for secrets in files or folders")
    parser.add_argument("path", nargs="+", metavar="PATH")
    parser.add_argument("--record", metavar="FILE", help="write the JSON record there too")
