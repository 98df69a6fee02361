"""Finding each test's row in a table of predictions."""

import polars as pl

from nludiv.base.errors import InputError
from nludiv.dialogues.requests import TURN, Requests
from nludiv.dialogues.steps import STEP
from nludiv.evaluation import masked, step_joining
from nludiv.masking import Masking
from nludiv.tables import cells
from nludiv.testsets import calls
from nludiv.utterances.candidates import keys_of, with_identity
from nludiv.utterances.schema import LABELS

_ABOUT_STEPS = (
    ". A step that follows a tool's result needs a prediction with the test's id, or a log in which the model"
    " got as far"
)


def join(tests: pl.DataFrame, predictions: pl.DataFrame, name: str, log: Requests | None) -> pl.DataFrame:
    """The predictions in the order of the tests: matched by id, then by exact text, then by tokens.

    Equal texts are told apart by their dialogue, turn and step, or else by what came before them, where both
    sides have those. A masked test also matches the raw rows that it came from.

    `name` is what messages call the predictions, and `log` has the dialogues that they are from, if any.
    """
    steps = calls.step_numbers(tests)
    predictions = _with_test_ids(predictions, tests)
    has_text, predictions = bool((predictions["text"] != "").any()), masked.with_ids_of(tests, predictions)
    rows = pl.repeat(None, tests.height, dtype=pl.UInt32, eager=True)
    unjoined = pl.repeat(True, tests.height, eager=True)
    # The steps of a turn share the id of their row in the log.
    has_steps = STEP in predictions or (steps > 1).any()
    if on := _id_columns(
        tests.drop("source_id", strict=False) if has_steps else tests, predictions, has_text
    ):
        rows = _find(tests[on[0]], predictions[on[1]], predictions, tests["text"] if has_text else None, name)
        # A pseudonym that was made with another machine's key is as good as no id.
        unjoined = rows.is_null() & (tests[on[0]].is_null() | masked.is_pseudonym(tests[on[0]]))
    if (
        has_text
        and unjoined.any()
        and all({"dialogue_id", "turn"} <= {*side.columns} for side in (tests, predictions))
    ):
        rows = rows.fill_null(_same_turns(tests, predictions).set(~unjoined, None))
        unjoined &= rows.is_null()
    if log and STEP in predictions and unjoined.any():
        is_step = unjoined & calls.requests_of(tests).is_not_null()
        rows = rows.scatter(is_step.arg_true(), step_joining.rows_of(tests.filter(is_step), predictions, log))
        unjoined &= ~is_step
    # All that follows goes by words, and those are the same for every step of a turn.
    every, unjoined = predictions, unjoined & (steps == 1)
    if (is_later := calls.step_numbers(predictions) > 1).any():
        predictions = predictions.with_columns(predictions["text"].set(is_later, ""))
    if has_text and unjoined.any() and "context" in tests and (log or "context" in predictions):
        ours, theirs = _in_context(tests), _in_contexts(predictions, tests["text"].filter(unjoined), log)
        rows = rows.fill_null(_find(ours.set(~unjoined, None), theirs, predictions, None, name))
        unjoined &= rows.is_null()
    # A test that was picked from a log stands for all rows with its words, so those may well disagree.
    stands_for_rows = tests["key"].is_unique() & ({"frame", "group"} <= {*tests.columns})
    if has_text and (by_text := unjoined & ~stands_for_rows).any():
        rows = rows.fill_null(
            _find(tests["text"].set(~by_text, None), predictions["text"], predictions, None, name)
        )
        if (by_text := by_text & rows.is_null()).any():
            keys = with_identity(predictions)["key"]
            rows = rows.fill_null(_find(tests["key"].set(~by_text, None), keys, predictions, None, name))
    if has_text and (unjoined := unjoined & rows.is_null()).any():
        rows = rows.fill_null(masked.rows_behind(tests, predictions).set(~unjoined, None))
    if rows.null_count():
        missing = tests.filter(rows.is_null()).select(pl.col(on[0]) if on else pl.lit(None), "text")
        named = [f"{id} ({text!r})" if id else repr(text) for id, text in missing.head(20).rows()]
        more = f" and {missing.height - 20:,} more" if missing.height > 20 else ""
        raise InputError(
            f"{missing.height:,} of the tests are not in the {name}, by {on[0] if on else 'id or text'}:"
            f" {', '.join(named)}{more}{_ABOUT_STEPS if (steps.filter(rows.is_null()) > 1).any() else ''}"
        )
    # Polars gathers lists many times faster from one chunk.
    return every.drop("id", "source_id", strict=False).rechunk()[rows]


def _with_test_ids(predictions: pl.DataFrame, tests: pl.DataFrame) -> pl.DataFrame:
    """In a log of replayed tests, a dialogue that is named after a test ends with that test's turn."""
    if "id" in predictions or "dialogue_id" not in predictions or not keys_of(predictions["dialogue_id"]):
        return predictions
    is_own = pl.col("dialogue_id").is_last_distinct()
    if STEP in predictions and "id" in tests:
        steps = dict(zip(tests["id"], calls.step_numbers(tests), strict=True))
        is_own = pl.col("turn") == pl.col("turn").last().over("dialogue_id")
        is_own &= pl.col("dialogue_id").replace_strict(steps, default=1) == calls.step_numbers(predictions)
    return predictions.with_columns(id=pl.when(is_own).then("dialogue_id"))


def _same_turns(tests: pl.DataFrame, predictions: pl.DataFrame) -> pl.Series:
    """For each test, the one row that has its dialogue, its turn, its step and, raw or masked, its words."""
    place = ["dialogue_id", "turn", "step"]
    ours = tests.select("key", *(cells.trimmed(tests[name]) for name in place[:2]), calls.step_numbers(tests))
    theirs = predictions.with_row_index("row").with_columns(calls.step_numbers(predictions))
    if masked.is_pseudonym(ours["dialogue_id"]).any():
        theirs = theirs.with_columns(Masking().ids(theirs["dialogue_id"]))
    theirs = theirs.join(ours, place, "semi").filter(pl.struct(place).is_unique())
    theirs = theirs.select("row", *place, "text", "domain", "intent", "slots")
    both = with_identity(pl.concat([theirs, masked.masking_of(tests)(theirs)])).unique(["row", "key"])
    return ours.join(both, [*place, "key"], "left", maintain_order="left")["row"]


def _in_context(table: pl.DataFrame) -> pl.Series:
    """Each text with the turns before it, however their JSON is spaced."""
    return table["text"] + "\0" + cells.as_text(table["context"]).str.replace_all(r"\s+", "").fill_null("")


def _in_contexts(predictions: pl.DataFrame, texts: pl.Series, log: Requests | None) -> pl.Series:
    """The same for predictions. In a log of dialogues, it is made only for the rows that have some texts."""
    if not log:
        return _in_context(predictions)
    rows = predictions["text"].is_in(texts.implode()).arg_true()
    whole = log.completed(predictions[rows].select("text", TURN))
    found = _in_context(whole if "context" in whole else whole.with_columns(context=None))
    return found.clear(predictions.height).scatter(rows, found)


def _id_columns(tests: pl.DataFrame, predictions: pl.DataFrame, has_text: bool) -> tuple[str, str] | None:
    """The pair of id columns that joins the most tests.

    Two files may each number their rows from 1, so ids that pair mostly different texts are not used.
    """
    best, most = None, 0
    for ours, theirs in (("id", "id"), ("source_id", "source_id"), ("source_id", "id"), ("id", "source_id")):
        if ours in tests.columns and theirs in predictions.columns and most < tests.height:
            met = tests.filter(tests[ours].is_in(predictions[theirs].implode()))
            if has_text and met.height > most:
                sample = met.head(200).select("key", id=ours)
                raw = predictions.filter(predictions[theirs].is_in(sample["id"].implode()))
                other = with_identity(pl.concat([raw, masked.masking_of(tests.head(10_000))(raw)]))
                if (
                    2 * sample.join(other.select("key", id=theirs), on=["key", "id"], how="semi").height
                    < sample.height
                ):
                    continue
            if met.height > most:
                best, most = (ours, theirs), met.height
    return best


def _find(
    wanted: pl.Series, offered: pl.Series, predictions: pl.DataFrame, texts: pl.Series | None, name: str
) -> pl.Series:
    """The row of `offered` that equals each of `wanted`. Where several do, `texts` may tell them apart."""
    left, right = (
        wanted.to_frame("on"),
        predictions.select(*LABELS, calls.column(predictions, "calls"))
        .with_columns(on=offered)
        .with_row_index("row"),
    )
    if offered.n_unique() < len(offered):
        keys = ["on"]
        if texts is not None:
            is_repeated = wanted.is_in(offered.filter(offered.is_duplicated()).implode())
            left = left.with_columns(which=texts.zip_with(is_repeated.fill_null(False), pl.Series([""])))
            right = right.with_columns(
                which=pl.when(pl.col("on").is_duplicated()).then("text").otherwise(pl.lit(""))
            )
            keys.append("which")
        right = right.join(left, on=keys, how="semi")
        clashes = right.filter(pl.struct(keys).is_duplicated()).unique(
            [*keys, "domain", "intent", "slots", "calls"]
        )
        for on, text in (
            clashes.filter(pl.struct(keys).is_duplicated()).sort("row").select("on", "text").head(1).rows()
        ):
            raise InputError(
                f"the {name} disagree about {text or on!r}, which they have more than once; give each row"
                " an id of its own that its test has too, or keep only the row that should count"
            )
        right = right.unique(keys)
    return left.join(right.select(*left.columns, "row"), on=left.columns, how="left", maintain_order="left")[
        "row"
    ]
