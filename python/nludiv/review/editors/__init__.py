"""Changing a few cells of a file, and nothing else in it.

Writing a table anew would lose a person's comments, colours, other worksheets and layout, and would take too
long to do after each key. So an editor cuts the file into pieces once, and replaces only those of a row.
"""

from collections.abc import Callable, Sequence

from nludiv.formats.file import File
from nludiv.review.editors import conll, delimited, excel, parquet, rasa, records
from nludiv.review.editors.editor import Editor
from nludiv.tables.sheet import Sheet

EDITORS: dict[str, Callable[[File, Sequence[Sheet]], Editor]] = {
    "csv": delimited.Delimited,
    "jsonl": records.JsonLines,
    "json": records.JsonList,
    "xlsx": excel.Workbook,
    "parquet": parquet.Parquet,
    "rasa": rasa.RasaYaml,
    "conll": conll.Conll,
}
"""By the name of the format that reads the file."""
