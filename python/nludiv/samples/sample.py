"""`sample`: tests that stand for the whole traffic, or for the part of it on which two models differ."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack, cast

import numpy as np

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_whole
from nludiv.base.messages import Option
from nludiv.base.settings import taking
from nludiv.evaluation.endpoint import Endpoint
from nludiv.evaluation.models import Model
from nludiv.evaluation.predictions import is_a_source
from nludiv.formats.sources import Source
from nludiv.samples import comparing, varying
from nludiv.samples.defaults import ASKED, SAMPLE_SETTINGS, SAMPLE_SIZE
from nludiv.samples.finishing import Sampler, log_name
from nludiv.sampling import drawing
from nludiv.sampling.ranking import Ranking
from nludiv.selection.methods.risk import Risk
from nludiv.selection.options import SampleOptions
from nludiv.selection.results import Selection
from nludiv.selection.select import finished
from nludiv.utterances.candidates import Units

_OF_GROUPS = ("patterns", "coverage", "groups", "new_patterns", "conflicts")


@taking(SAMPLE_SETTINGS.values())
def sample(
    source: Source,
    *,
    size: int = SAMPLE_SIZE,
    against: Source | Model | Endpoint | None = None,
    ask: int | None = None,
    prediction_columns: Mapping[str, str | int] | None = None,
    threads: int | None = None,
    **options: Unpack[SampleOptions],
) -> Selection:
    """Draw a probability sample of a log's traffic. Once it is checked, `evaluate` gives production's rates.

    Common and risky requests are likelier to be drawn, and each test's `share` of the traffic makes up for
    that. Review the tests in their order: every beginning of a sample is a sample too. The reviews in `keep`
    are filled in where their requests are drawn again. Utterances in `exclude` are left out of the traffic.

    `against` is a candidate model: its predictions for the log, a function, a URL or an `Endpoint`. Only the
    requests that it answers differently from the log are then drawn, and `evaluate` tells which model is
    better. One that must be called gets `ask` requests, 10,000 by default.

    >>> log = [{"text": f"play track {at}", "intent": "play", "count": 1} for at in range(50)]
    >>> tests = sample([*log, {"text": "stop", "intent": "stop", "count": 50}], size=11).tests
    >>> [round(value, 3) for value in tests.filter(text="stop")["share", "chance"].row(0)]
    [0.5, 1.0]
    """
    is_called = against is not None and not is_a_source(against)
    if ask is not None and not is_called:
        raise InputError(
            Option("ask"), " can be used only when ", Option("against"), " is a function or a URL"
        )
    if prediction_columns and against is None:
        raise InputError(Option("prediction_columns"), " needs ", Option("against"))
    asked = check_whole("ask", ASKED if ask is None else ask, 2)
    with runtime.using(threads):
        sampler = Sampler.of(size, options, is_comparison=against is not None)
        pipeline, is_plain = sampler.pipeline, against is None
        table = comparing.Differences(against, pipeline, prediction_columns) if is_a_source(against) else None
        pool = pipeline.read(source, units=table.units if table else Units())
        plan = pipeline.plan(pool, topics=False)
        picker = plan.picker(pool)

        free, keys = np.concatenate([group.members for group in picker.groups]), pool.candidates.keys()
        risks = cast(Risk, plan.method).stand_in.risks(pool.candidates)[free] if is_plain else None
        line = drawing.lined_up(keys[free], pool.candidates.counts()[free], risks, pipeline.options.seed)
        sums = drawing.level_sums(line)
        drawn, population = sampler.drawn(line, sums, asked if is_called else size, log_name(source))
        is_drawn = np.zeros(len(keys), bool)
        is_drawn[keys.searchsorted(drawn["key"].to_numpy())] = True
        result = finished(
            pipeline, pool, plan, picker, [group.members[is_drawn[group.members]] for group in picker.groups]
        )

        tests, summary = sampler.in_order(result.tests, drawn), dict(result.summary)
        if table:
            population = table.population(population)
            summary |= {"rows": table.rows, "traffic": population.traffic}
        elif against is not None:
            summary["asked"] = tests.height
            model = cast(Model | Endpoint | str, against)
            tests, drawn, population = comparing.asked(
                tests, Ranking(drawn, population), model, size, prediction_columns
            )
        splits = varying.splits(tests, pool.rows_behind(drawn["key"]), pipeline.masking)
        tests = sampler.finished(tests, drawn, population, splits)
        summary = {name: value for name, value in summary.items() if name not in _OF_GROUPS}
        summary |= {"method": "sample", "tests": tests.height} | sampler.summary(tests, population)
        return replace(
            result,
            tests=tests,
            summary=summary,
            new_patterns=result.new_patterns.clear(),
            samples=[],
            _kept=sampler.origin(tests),
        )
