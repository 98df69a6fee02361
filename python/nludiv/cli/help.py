"""The pages of `--help`: an example, then the options that most people need, then the rest by subject."""

import inspect
import shutil
from pathlib import Path
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

MAIN, OUTPUTS, PICKING, READING, RUNNING = "Main options", "More outputs", "Picking", "Reading", "Running"
_SECTIONS = (MAIN, "Thresholds", "Comparing", "Labeller", "Classifier", OUTPUTS, "Personal data", PICKING)
"""The order of the sections. Any other comes next, and those of reading and running come last."""
_FIRST = ("--size", "--method", "--against", "--model", "--baseline", "--by", "--output", "--report")
_VALUES = {int: "N", float: "NUMBER", Path: "FILE"}
_WIDEST, _WIDEST_FLAG = 100, 28


def _describe(command: TyperCommand | TyperGroup, usage: str, formatter: Any) -> None:
    """Write the usage line and the docstring. A paragraph with indented lines is not wrapped."""
    formatter.width = min(shutil.get_terminal_size().columns - 2, _WIDEST)
    formatter.write(f"Usage: {usage}\n")
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        formatter.write_paragraph()
        if "\n  " in paragraph:
            formatter.write(paragraph + "\n")
        else:
            formatter.write_text(paragraph)


def _list(sections: dict[str, list[tuple[str, str]]], formatter: Any) -> None:
    for title, rows in sections.items():
        with formatter.section(title):
            formatter.write_dl(rows, col_max=_WIDEST_FLAG)


def _section(option: TyperOption) -> str:
    return RUNNING if "--help" in option.opts else option.rich_help_panel or MAIN


def _place(option: TyperOption) -> tuple[int, int]:
    order = (*_SECTIONS, None, READING, RUNNING)
    first = next((at for at, flag in enumerate(_FIRST) if flag in option.opts), len(_FIRST))
    return order.index(_section(option) if _section(option) in order else None), first


def _useful_flags(switch: TyperOption) -> list[str]:
    """Of a pair such as --mask and --no-mask, the one that changes the default."""
    if switch.default is True and switch.secondary_opts:
        return switch.secondary_opts
    if switch.default is False:
        return switch.opts
    return [*switch.opts, *switch.secondary_opts]


def _row(option: TyperOption) -> tuple[str, str]:
    """An option's flags and its help."""
    text = option.help or ""
    if option.is_flag:
        return ", ".join(_useful_flags(option)), text
    default = option.show_default if isinstance(option.show_default, str) else option.default
    if option.required:
        text += " Required."
    elif default is not None:
        text += f" Default: {default}."
    value = option.metavar or _VALUES.get(option.type_descriptor.item_type, "NAME")
    return f"{', '.join(sorted(option.opts, key=len))} {value}", text


class Command(TyperCommand):
    """A command with such a page."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(str(one.metavar) for one in self.params if isinstance(one, TyperArgument)), "[OPTIONS]"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _describe(self, " ".join([ctx.command_path, *self.collect_usage_pieces(ctx)]), formatter)
        sections: dict[str, list[tuple[str, str]]] = {}
        for argument in (one for one in self.params if isinstance(one, TyperArgument)):
            sections.setdefault("Arguments", []).append((str(argument.metavar), argument.help or ""))
        for option in sorted(
            (one for one in self.get_params(ctx) if isinstance(one, TyperOption)), key=_place
        ):
            sections.setdefault(_section(option), []).append(_row(option))
        _list(sections, formatter)


class Group(TyperGroup):
    """A list of commands, in the order in which they were added."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _describe(self, f"{ctx.command_path} COMMAND [ARGUMENTS] [OPTIONS]", formatter)
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            summary = " ".join((command.help or "").partition("\n\n")[0].split())
            sections.setdefault(getattr(command, "rich_help_panel", None) or "Commands", []).append(
                (name, summary)
            )
        sections["Options"] = [_row(one) for one in self.get_params(ctx) if isinstance(one, TyperOption)]
        _list(sections, formatter)
        formatter.write(f"\nRun `{ctx.command_path} COMMAND --help` for a command's example and options.\n")
