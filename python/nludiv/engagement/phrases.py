"""The phrases that the built-in labeller knows: a file in `languages/` for each language, and users' own."""

import json
import re
import tomllib
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

from nludiv import _core
from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.tables import files
from nludiv.tables.decoding import Decoder

Phrases = dict[str, dict[str, list[str]]]
"""By language, and then by kind."""

LANGUAGES = ("en", "zh", "de", "es", "fr", "pt", "ja")
"""The built-in languages. If two fit a dialogue equally well, the earlier one is chosen."""
_FOLDER = Path(__file__).parent / "languages"


def _parse(name: str, text: str) -> tuple[str, dict[str, list[str]]]:
    """A file's language and its phrases."""
    try:
        entries = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(Place(name), f": not a phrase file in TOML: {error}") from None
    # A region, as in "pt-BR", is passed over. A name such as "Italian" would match no list of common words.
    code = re.fullmatch(r"([a-z]{2,3})([-_].+)?", str(entries.pop("language", "")).strip().lower())
    if not code:
        raise InputError(Place(name), ': name the language by its ISO 639-1 code, as in language = "it"')
    kinds = {}
    for kind, value in entries.items():
        if kind not in (known := _core.engagement.phrase_kinds()):
            raise InputError(
                Place(name), f": unknown kind of phrase {kind!r}; use {', '.join(sorted(known))}"
            )
        listed = re.split("[,，、\n]", value) if isinstance(value, str) else value
        if not isinstance(listed, list) or not all(isinstance(phrase, str) for phrase in listed):
            raise InputError(Place(name), f": {kind} must be phrases between commas, or a list of them")
        kinds[kind] = [phrase.strip() for phrase in listed if phrase.strip()]
    return code[1], kinds


@cache
def _built_in() -> Phrases:
    return dict(_parse(code, (_FOLDER / f"{code}.toml").read_text("utf-8")) for code in LANGUAGES)


def read(paths: Iterable[files.PathLike] = (), fallbacks: Iterable[str] = ()) -> Phrases:
    """The built-in phrases, with those of some files, and with `fallbacks` added to every language."""
    phrases = {language: dict(kinds) for language, kinds in _built_in().items()}
    for path in paths:
        decoder = Decoder(str(path), can_be_named=False)
        text = "".join(decoder.all(files.blocks(Path(path).expanduser())))
        language, kinds = _parse(str(path), decoder.whole(text))
        if language not in phrases and not kinds.get("function"):
            raise InputError(
                Place(str(path)),
                f": a language other than {', '.join(LANGUAGES)} needs its commonest words, "
                'as in function = "il, la, di, che, non", since it is recognised by them',
            )
        try:
            _core.engagement.Phrasebook([kinds], "", False)
        except InputError as error:
            raise InputError(Place(str(path)), ": ", *error.args) from None
        common = [
            word
            for codes, words in _others().items()
            if language in codes.split("-")
            for word in words.split()
        ]
        own = phrases.setdefault(language, {"common": common})
        own |= {kind: own.get(kind, []) + added for kind, added in kinds.items()}
    for kinds in phrases.values():
        kinds["fallback"] = [*kinds.get("fallback", []), *fallbacks]
    return phrases


def compiled(phrases: Phrases, is_plain: bool = False) -> _core.engagement.Phrasebook:
    """Phrases, ready for matching. `is_plain` reads texts as models of format 1 did."""
    return _compiled(json.dumps(list(phrases.values())), is_plain)


@lru_cache(maxsize=4)
def _compiled(phrases: str, is_plain: bool) -> _core.engagement.Phrasebook:
    return _core.engagement.Phrasebook(json.loads(phrases), " ".join(_others().values()), is_plain)


@cache
def _others() -> dict[str, str]:
    return tomllib.loads((_FOLDER / "others.toml").read_text("utf-8"))
