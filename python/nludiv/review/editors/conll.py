"""CoNLL, whose columns are comments above each sentence."""

import re
from collections.abc import Sequence
from typing import Any

from nludiv.base.errors import InputError
from nludiv.formats import conll, sources
from nludiv.formats.file import File
from nludiv.review.editors.editor import Cells, TextEditor, flat, line_starts, lines_of, spelled_by
from nludiv.tables.sheet import Sheet
from nludiv.utterances.reading import UtteranceReader

_SENTENCE = re.compile(r"(?:[^\S\n]*\S[^\r\n]*(?:\r?\n(?=[^\S\n]*\S))?)+")


class Conll(TextEditor):
    def __init__(self, file: File, sheets: Sequence[Sheet]) -> None:
        self._path, starts = file.path, line_starts(file.text)
        sentences = (_SENTENCE.match(file.text, starts[line]) for line in lines_of(sheets))
        super().__init__(file, (sentence.span() for sentence in sentences if sentence))
        if not all(re.search(r"(?m)^# text =", sentence) for sentence in self._pieces[1::2]):
            raise InputError("its sentences do not all have a comment `# text = ...`")

    def _changed(self, text: str, cells: Cells) -> str:
        lines = re.split(r"\r?\n", text)
        # A line that starts with "#" is a comment, unless it is a token with its tag, such as "#1 B-rank".
        count = next(
            (at for at, line in enumerate(lines) if not re.match(r"#(?!\S*\s+(O|[BI]-\S+)$)", line)),
            len(lines),
        )
        comments, tokens = lines[:count], lines[count:]
        for name, value in cells.items():
            if isinstance(value, list):
                if any(len(line.split()) != 2 for line in tokens):
                    raise InputError("this sentence has more columns than a token and its tag")
                sentence = spelled_by(conll.FORMAT, self._read(text)["text"], value)
                if self._read(sentence)["slots"] != value:
                    raise InputError("CoNLL holds only slots whose value is their text")
                tokens = [line for line in sentence.split("\n") if line and not line.startswith("# ")]
                continue
            own = re.compile(rf"#\s*{re.escape(name)}\s*[=:]")
            at = next((at for at, line in enumerate(comments) if own.match(line)), len(comments))
            comments[at : at + 1] = [] if value is None else [f"# {name} = {flat(value)}"]
        return self._newline.join(comments + tokens)

    def _read(self, sentence: str) -> dict[str, Any]:
        (sheet,) = sources.read(File(self._path, content=sentence.encode()), conll.FORMAT)
        return UtteranceReader().convert(sheet).table.row(0, named=True)
