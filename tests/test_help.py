import re

import pytest
import typer
from nludiv.cli import app


def commands(group, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name))


@pytest.mark.parametrize("command", list(commands(typer.main.get_command(app))))
def test_each_command_has_an_example_and_no_names_of_types(cli, command):
    run = cli(*command.split(), "--help")
    assert run.status == 0
    assert f"nludiv {command} " in run.out.partition("Example")[2]
    assert not re.search(r"<(bool|str|int|float|path|list\[str\])>", run.out)


def test_the_main_options_come_first_and_a_switch_shows_its_useful_side(cli):
    flags = re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", cli("select", "--help").out)
    assert flags[:3] == ["--size", "--method", "--output"]
    assert {"--no-mask", "--mask", "--force", "--no-force"} & set(flags) == {"--no-mask", "--force"}


def test_the_commands_stand_in_the_order_of_the_loop(cli):
    names = re.findall(r"(?m)^  ([a-z]+)  ", cli("--help").out)
    assert names[:6] == ["select", "sample", "failures", "review", "evaluate", "merge"]
