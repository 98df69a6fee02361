"""JUnit XML, with a case for each test."""

import re
from typing import BinaryIO
from xml.sax.saxutils import escape, quoteattr

import polars as pl

from nludiv.testsets.states import TO_CHECK

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def describe(failure: dict[str, object]) -> str:
    """What went wrong with one test."""
    lines = str(failure["explanation"]).split("; ")
    if failure.get("predicted_calls"):
        lines = [f"expected: {failure['calls']}", f"predicted: {failure['predicted_calls']}"]
    if "baseline_error" in failure:
        lines.append(
            "the baseline fails it too" if failure["baseline_error"] else "broken since the baseline"
        )
    return "\n".join(lines)


def write(results: pl.DataFrame, is_scored: pl.Series, file: BinaryIO) -> None:
    """Write an evaluation's `results`. A test that no rate rests on is skipped."""
    totals = f'name="nludiv" tests="{results.height}" failures="{results["error"].count()}" errors="0"'
    if not is_scored.all():
        totals += f' skipped="{(~is_scored).sum()}"'
    file.write(
        f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n<testsuite {totals}>\n'.encode()
    )
    columns = ("id", "text", "intent", "error", "explanation", "review")
    table = results.select(
        *columns, pl.selectors.matches("^baseline_|calls$|^is_undecided$"), is_scored=is_scored
    )
    for row in table.iter_rows(named=True):
        name = f"{row['text']} [{row['id']}]"
        case = f"<testcase classname={quoteattr(row['intent'] or 'tests')} name={quoteattr(name)}>"
        if row["error"]:
            case += f"<failure message={quoteattr(row['explanation'])}>{escape(describe(row))}</failure>"
        elif not row["is_scored"]:
            cause = "undecided" if row.get("is_undecided") else "no label"
            case += f'<skipped message="{"not checked" if row["review"] == TO_CHECK else cause}"/>'
        file.write(_NOT_XML.sub("\ufffd", f"{case}</testcase>\n").encode())
    file.write(b"</testsuite>\n</testsuites>\n")
