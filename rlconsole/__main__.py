from rlconsole.cli.main import program

program()
