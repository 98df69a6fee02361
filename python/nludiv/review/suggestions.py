"""The intents and slot names to offer, the likeliest first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from math import log

import polars as pl

from nludiv import _core
from nludiv.testsets.states import usual_domains

MOST = 9
"""One for each digit."""
_MOST_EXAMPLES = 20_000


def _words(text: str) -> set[str]:
    return {text[start:end].lower() for start, end in _core.token_spans(text)}


def _commonest(names: pl.Series) -> list[str]:
    return [name for name, _ in Counter(names.drop_nulls()).most_common()]


class Suggestions:
    """Ranks intents by the words that they share with a text. Its reviewer's own corrections come first."""

    def __init__(self, tests: pl.DataFrame, offered: pl.Series | None = None) -> None:
        """If any intents are `offered`, no others are."""
        if offered is not None and offered.count():
            tests = tests.with_columns(
                pl.when(pl.col("intent").is_in(offered.unique().implode())).then("intent")
            )
        named = tests.select("intent", name=pl.col("slots").list.eval(pl.element().struct["name"]))
        pairs = named.explode("name", empty_as_null=False).drop_nulls("name")
        self.slot_names = _commonest(pairs["name"])
        self.intents: dict[str, list[str]] = {
            name: [] for name in sorted(tests["intent"].drop_nulls().unique())
        }
        """Each intent's slot names."""
        for (intent, name), _ in Counter(pairs.drop_nulls().rows()).most_common():
            self.intents[intent].append(name)
        self.domains = usual_domains(tests)

        labelled = tests.select("text", "intent").drop_nulls()
        examples = labelled.gather_every(labelled.height // _MOST_EXAMPLES + 1).rows()
        examples += [(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name), name) for name in self.intents]
        self._sizes = Counter(intent for _, intent in examples)
        self._uses: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for text, intent in examples:
            for word in _words(text):
                self._uses[word][intent] += 1
        self._corrections: defaultdict[str | None, Counter[str]] = defaultdict(Counter)

    def learn(self, guess: str | None, intent: str | None, slot_names: Iterable[str]) -> None:
        """Take in a decision, with any names that it made up."""
        names = list(slot_names)
        self.slot_names = list(dict.fromkeys([*self.slot_names, *names]))
        if intent is not None:
            self.intents[intent] = list(dict.fromkeys([*self.intents.get(intent, []), *names]))
            if intent != guess:
                self._corrections[guess][intent] += 1

    def for_test(self, text: str, intent: str | None, suggested: str | None) -> list[str]:
        """Other intents to offer for a test.

        First comes the stand-in's suggestion, then the intents that the reviewer has corrected this intent
        to, and then the intents whose examples share words with the text.
        """
        scores = dict.fromkeys(self.intents, 0.0)
        for word in sorted(_words(text) & self._uses.keys()):
            rarity = log(len(self._sizes) / len(self._uses[word]))
            for name, count in self._uses[word].items():
                scores[name] += rarity * (count / self._sizes[name]) ** 0.5
        corrected = [name for name, _ in self._corrections[intent].most_common(2)]
        ranked = [suggested, *corrected, *sorted(scores, key=lambda name: -scores[name])]
        return [name for name in dict.fromkeys(ranked) if name in self.intents and name != intent][:MOST]
