"""The command line as data."""

from typer.main import get_command

from mien.cli.tree import application


def _leaves(command, words=()):
    if not hasattr(command, "commands"):
        return {" ".join(words): command}
    return {name: leaf for word, sub in command.commands.items() for name, leaf in _leaves(sub, (*words, word)).items()}


COMMANDS = _leaves(get_command(application()))  # by their words, such as "study scale"


def options_of(command):
    """By each of their flags."""
    return {flag: one for one in command.params for flag in (*one.opts, *one.secondary_opts) if flag.startswith("-")}
