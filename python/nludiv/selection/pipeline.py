"""The stages of every selection: read, plan, pick, and turn the picks into tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import polars as pl

from nludiv.base.settings import build
from nludiv.encoders import Encoder, Untrained, load_encoder, training
from nludiv.formats.sources import Source, name_of
from nludiv.masking import Masking
from nludiv.selection import planning
from nludiv.selection.finishing import Finisher
from nludiv.selection.methods.method import Method
from nludiv.selection.options import Options
from nludiv.selection.picking import Group, Picker
from nludiv.selection.topics import grouping
from nludiv.testsets.refresh import Refresh
from nludiv.utterances.candidates import Log, Pool, Units
from nludiv.utterances.reading import UtteranceReader


@dataclass(frozen=True)
class Plan:
    """What is known of a log before any test is picked. It is small, however large the log."""

    patterns: pl.DataFrame
    intents: pl.DataFrame
    kept: pl.DataFrame
    """The kept tests, with their counts in this log."""
    groups: pl.DataFrame
    """As `planning.plan` gives them."""
    method: Method
    encoder: Callable[[], Encoder]
    """Trains the default encoder at its first call."""
    trains: bool
    """Whether the encoder is the default one."""

    @property
    def needs_vectors(self) -> bool:
        return "topic" in self.groups or any(
            self.method.needs_vectors(*row) for row in self.groups["candidates", "kept", "added"].rows()
        )

    def picker(self, pool: Pool) -> Picker:
        """The groups with their members."""
        members = pool.members(self.groups["key"].to_list())
        groups = map(Group.planned, members, self.groups.iter_rows(named=True))
        return Picker(pool.candidates, list(groups), self.encoder, self.trains)


class Pipeline:
    """One call's options, with all that they name loaded. A bad option fails here, before the log is read."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.log_name = ""
        """What a report calls the log that was read."""
        self.method = options.new_method()
        self.masking = build(Masking, options.arguments)
        self.encoder = load_encoder(options.encoder, pooling=options.pooling)
        self.reader = UtteranceReader("log", options.reading, weight=self.method.weight_column)
        self.refresh = Refresh.read(
            options.keep, options.exclude, options.reading, build(Masking, options.arguments)
        )

    def read(self, source: Source, keep_others: bool = True, units: Units | None = None) -> Pool:
        """A log as candidates. Those that are kept or excluded cannot be picked."""
        self.log_name = name_of(source)
        pool = Pool.read(source, self.reader, self.masking, keep_others, units)
        pool.withhold(self.refresh.excluded, self.refresh.taken)
        return pool

    def plan(self, log: Log, topics: bool = True) -> Plan:
        """Form the groups, and share out the tests. `topics` allows those as the groups."""
        options = self.options
        patterns, intents = log.patterns(options.patterns, options.min_count), log.intents()
        kept = self.refresh.recounted(log.find(self.refresh.kept["key"]), intents)
        groups = planning.plan(patterns, intents, options, kept)
        encoder = cache(lambda: self.trained(self.encoder, log))
        trains = isinstance(self.encoder, Untrained)
        if topics:
            groups = grouping.regrouped(log, groups, patterns, kept, encoder, options)
        return Plan(patterns, intents, kept, groups, self.method.fitted(log), encoder, trains)

    def trained(self, encoder: Encoder, log: Log) -> Encoder:
        """An encoder that is ready for use."""
        if not isinstance(encoder, Untrained):
            return encoder
        return training.train_on(log.sample(training.MOST_TEXTS, self.options.seed), encoder.pooling)

    def finisher(self, plan: Plan) -> Finisher:
        """What turns the picked candidates into tests."""
        topics = dict(plan.groups["key", "topic"].rows()) if "topic" in plan.groups else {}
        return Finisher(plan.patterns["pattern_key"], plan.method, self.masking, self.options.checked, topics)
