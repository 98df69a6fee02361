"""What users of pandas and scikit-learn hand over."""

import nludiv
import numpy as np
import pandas as pd
import polars as pl
import pytest
from nludiv.selection.options import SETTINGS, SelectOptions
from nludiv.tables.options import Reading

TEXTS = ["play jazz", "stop it", "weather in Rome", "play rock"]
TESTS = [{"text": text, "intent": intent} for text, intent in zip(TEXTS, "abca", strict=True)]
KINDS = [list, np.array, pd.Series, pl.Series]
WRITERS = {
    "a.csv": pd.DataFrame.to_csv,
    "a.xlsx": pd.DataFrame.to_excel,
    "a.json": pd.DataFrame.to_json,
    "a.parquet": pd.DataFrame.to_parquet,
}


@pytest.mark.parametrize("kind", KINDS)
def test_texts_alone_are_a_log(kind):
    assert sorted(nludiv.select(kind(TEXTS), size=4, method="random").tests["text"]) == sorted(TEXTS)


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_may_come_in_the_order_of_the_tests(kind):
    assert nludiv.evaluate(TESTS, kind(list("abcc"))).verdict == [
        "The model passes 3 of the 4 tests (75.0%)."
    ]
    with pytest.raises(nludiv.InputError, match="for each of the 4 tests, but got 3"):
        nludiv.evaluate(TESTS, kind(list("abc")))


@pytest.mark.parametrize("name", WRITERS)
def test_tests_that_pandas_wrote_read_back(name, tmp_path):
    log = [
        {"annotated": "play [song : it's } { here] by [band : Ünal]", "intent": "play"},
        {"annotated": "stop", "intent": "stop"},
    ]
    tests = nludiv.select(log, size=2, method="random").tests
    WRITERS[name](tests.to_pandas(), tmp_path / name)
    columns = ("id", "text", "intent", "slots", "count", "review")
    assert nludiv.read_utterances(tmp_path / name)[columns].rows() == tests[columns].rows()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 2, "fraction": 0.5}, "give either fraction or size"),
        ({"method": "random", "metric": "euclidean"}, "metric applies only to the methods maxsum and hybrid"),
        ({"balance": 0.3}, "balance applies only to the method hybrid"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(options, message):
    with pytest.raises(nludiv.InputError, match=message):
        nludiv.select(TEXTS, **options)


def test_editors_know_the_type_of_every_setting():
    assert set(SelectOptions.__annotations__) == {*SETTINGS, *Reading.__annotations__}
