"""Binary files that people try, and that nludiv does not read. Each gets advice that suits it."""

import re
from typing import NoReturn

from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.formats.file import File
from nludiv.formats.format import Format

_UNPACK = "unpack it first, or pipe it in and give - as its name"
_ADVICE = {
    rb"BZh[1-9]1AY&SY": f"is compressed with bzip2; {_UNPACK}",
    rb"\xfd7zXZ\0": f"is compressed with xz; {_UNPACK}",
    rb"\(\xb5/\xfd": f"is compressed with Zstandard; {_UNPACK}",
    rb"\xd0\xcf\x11\xe0": "is an old or an encrypted Excel file; save it as xlsx, with no password",
    rb"(?s)PK.{28}mimetypeapplication/vnd\.oasis": "is an OpenDocument file; save it as xlsx or CSV",
    rb"(?s)7z\xbc\xaf|.{257}ustar[ \0]": "is an archive; unpack it, and name the folder",
    rb"SQLite format 3\0": "is a database; export a table of it as CSV",
}


def _advice(file: File) -> str | None:
    if file.suffix == ".zip" and file.start.startswith(b"PK"):
        return "is a zip file, and not a Dialogflow ES agent to select from; unpack it, and name the folder"
    return next((advice for mark, advice in _ADVICE.items() if re.match(mark, file.start)), None)


def _refuse(file: File) -> NoReturn:
    raise InputError(Place(file.name), f": {_advice(file)}")


FORMAT = Format("refused", test=lambda file: bool(_advice(file)), read=_refuse)
