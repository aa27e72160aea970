"""What the shared flags ask for: the configuration, and whose runs."""

from argparse import Namespace

from rlconsole.cluster.run_query import RunQuery, names_in
from rlconsole.config.paths import config_folder
from rlconsole.config.settings import Config, load_config
from rlconsole.errors import UserError


def configuration(args: Namespace) -> Config:
    folder = config_folder(args.config)
    if args.config and not folder.is_dir():
        raise UserError(args.config, "no such configuration folder", "Check the path given to --config.")
    return load_config(folder, read_only=args.read_only)


def query_of(args: Namespace) -> RunQuery:
    users = names_in(",".join(args.users), "user") if args.users else ()
    accounts = names_in(",".join(args.accounts), "account") if args.accounts else ()
    query = RunQuery(users, accounts, args.history, args.alert_others)
    if query != RunQuery() and not args.takes_query:
        raise UserError("rlconsole", "this command works only on your own recent runs", "See its --help.")
    if query.alerts and not query.has_others:
        raise UserError("--alert-others", "nobody else is watched", "Add --user NAME or --account NAME.")
    return query
