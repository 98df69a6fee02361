"""Known answers for the built-in labeller with long replies, in other languages, and with users' feedback."""

from pathlib import Path

import polars as pl
import pytest
from nludiv import InputError, engagement
from sklearn.metrics import roc_auc_score

LONG = "Here is a plan for the weekend. " + "On each day there is a walk, a museum and a good dinner. " * 8
LANG = (
    "Hier ist ein Plan für das Wochenende. " + "An jedem Tag gibt es einen Spaziergang und ein Museum. " * 8
)
ITALIAN = [("accendi la luce in cucina", "Non ho capito."), ("voglio la luce accesa", "Ecco fatto.")]


def log(turns, name=1):
    table = pl.DataFrame(turns, {"user": str, "system": str}, orient="row")
    return table.with_columns(dialogue_id=pl.lit(name))


def statuses(table, *model):
    return "".join(engagement.label(table, *model)["predicted"].fill_null("-"))


@pytest.mark.parametrize(
    ("reaction", "reply", "status", "reason"),
    [
        ("Which museum opens first?", LONG, "F", "answered"),
        ("That's wrong, I asked for one day.", LONG, "R", "the user objects"),
        ("This is too vague.", LONG, "R", "the user complains"),
        ("Are you sure about Monday?", LONG, "R", "the user doubts the reply"),
        ("Write it again with prices.", LONG, "R", "the user wants it done again"),
        ("Can you plan a cheap weekend in Rome?", LONG, "R", "the user asks again in other words"),
        ("Is the museum open?", "You're right, it is closed. " + LONG, "R", "the assistant admits a mistake"),
        ("I want to talk to a human", "One moment.", "A", "the user asks for a person"),
        ('What does "that is not my cup of tea" mean?', LONG, "F", "answered"),
        ("Who wrote the book Never Mind?", LONG, "F", "answered"),
        ("Which museum opens first?", LONG + "You're right to ask.", "F", "answered"),
    ],
)
def test_reactions_to_a_long_reply(reaction, reply, status, reason):
    table = engagement.label(log([("plan a weekend in Rome", LONG), (reaction, reply)]))
    assert table.select("predicted", "reason").row(0) == (status, reason)


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([("plan a trip", LONG + "Do you want hotels too?"), ("What does it cost?", LONG)], "FF"),
        (
            [("hours?", "We open at nine daily. Would you like me to book?"), ("is parking free?", "It is.")],
            "FF",
        ),
        (
            [("sort a list", "Use the sorted function. Do you want an example?"), ("reverse it", "Done.")],
            "FF",
        ),
        ([("write an apology", LONG + "Say: I didn't understand your note. " + LONG)], "F"),
        ([("write my essay", "I can't help with that request. " + LONG)], "A"),
        (
            [("lights off in the hall", "The hall is dark."), ("lights on in the hall", "The hall is lit.")],
            "FF",
        ),
        ([("show my savings account", "It holds plenty."), ("show my travel account", "It is empty.")], "FF"),
        ([("weather in Lima", "Lima is dry."), ("play shut up and dance", "Here it is.")], "FF"),
        ([("Plane ein Wochenende", LANG), ("Das stimmt nicht, ich wollte einen Tag.", LANG)], "RF"),
        (
            [
                ("Mach das Licht an", "Das Licht ist an."),
                ("Mach das Licht aus", "Es ist aus."),
                ("Danke", None),
            ],
            "FFN",
        ),
        ([("pon una alarma", "Lo siento, no te he entendido."), ("una alarma a las siete", "Listo.")], "RF"),
        ([("appelle Anne", "J'appelle Jean."), ("non, j'ai dit Anne", "J'appelle Anne.")], "RF"),
        (
            [("onde está o meu pedido", "Desculpe, não entendi."), ("falar com um atendente", "Um momento.")],
            "AN",
        ),
        ([("明日の天気を教えて", "今日は晴れです。"), ("違います、明日です", "明日は雨です。")], "RF"),
        ([("打开卧室的空调", "今天是晴天。"), ("打开卧室空调", "好的，已打开。"), ("谢谢", "不客气")], "RFN"),
        ([("后天会下雪吗", "不会。"), ("大后天会下雨吗", "会。")], "FF"),
    ],
)
def test_statuses(turns, expected):
    assert statuses(log(turns)) == expected


def test_evidence_adds_up():
    reactions = [
        "Perfect! Which museum opens first?",
        "Which museum opens first?",
        "Too vague.",
        "Too vague. Redo it.",
    ]
    logs = [log([("plan a weekend", LONG), (text, LONG)], at) for at, text in enumerate(reactions)]
    p = engagement.label(pl.concat(logs)).filter(turn=0)["p_response_success"].to_list()
    assert 1 > p[0] > p[1] > p[2] > p[3] > 0


@pytest.mark.parametrize("mark", ["handed_over", "tool_error", "tool_loop"])
def test_what_the_log_records_fails_a_turn(mark):
    table = log([("where is my refund", "One moment."), ("weather in Lima", "Lima is dry.")])
    assert statuses(table.with_columns(pl.Series(mark, [True, None]))) == "AF"


@pytest.mark.parametrize(
    "turns",
    [
        ITALIAN,
        [("включи свет на кухне", "Свет включён.")],
        [("hoe laat is het in Lima", "Het is drie uur, kan ik nog iets voor je doen?")],
        [("거실 불 켜줘", "불을 켰습니다.")],
    ],
)
def test_an_unknown_language_gets_no_status(turns):
    assert set(statuses(log(turns))) == {"-"}


def test_a_log_mostly_in_an_unknown_language_gets_no_score_until_it_has_phrases(cli):
    table = pl.concat([log(ITALIAN, 1), log(ITALIAN, 2), log([("play jazz", "Playing jazz.")], 3)])
    assert (engagement.score(table).score, engagement.score(table[2:]).score) == (None, 1)
    table.write_csv("log.csv")
    stopped = cli("engagement", "score", "log.csv")
    assert stopped.status == 2
    assert all(cure in stopped.err for cure in ("--phrases", "--model", "--judge", "--calibrate"))
    Path("it.toml").write_text(
        'language = "it"\nfunction = "la, in, non, ho"\ndone = "fatto"\nfallback = ["non ho capito"]'
    )
    assert statuses(table, engagement.Rules("it.toml")) == "RFRFF"
    assert "let pass" in cli("engagement", "score", "log.csv", "--phrases", "it.toml", "--json").json["note"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("language = ", "TOML"),
        ('fallback = "eh"', "name the language"),
        ('language = "Italian"\nfunction = "il, di"', "ISO 639-1"),
        ('language = "de-AT"\nfallback = "?"', "holds no word"),
        ('language = "it"\nfallback = "eh"', "commonest words"),
        ('language = "en"\nfalback = "eh"', "unknown kind of phrase"),
        ('language = "en"\nfallback = 3', "between commas"),
        ('language = "en"\nfallback = "?"', "holds no word"),
    ],
)
def test_a_bad_phrase_file_is_named(tmp_path, text, message):
    (path := tmp_path / "own.toml").write_text(text)
    with pytest.raises(InputError, match=rf"own\.toml.*{message}"):
        engagement.Rules(path)


def test_a_users_fallback_phrase_counts_anywhere_in_a_reply():
    assert (
        statuses(log([("plan a trip", LONG + "No idea. " + LONG)]), engagement.Rules(fallbacks="no idea"))
        == "A"
    )


def test_feedback_outranks_a_labeller_but_not_a_label(model):
    turns = [("call Ann", "Calling Dan."), ("I said Ann", "Calling Ann."), ("play jazz", "Playing jazz.")]
    table = log(turns).with_columns(feedback=pl.Series([True, None, False]))
    for labeller in (None, model):
        found = engagement.label(table, labeller).select("predicted", "p_response_success").gather_every(2)
        assert found.rows() == [("F", 1), ("A", 0)]
    scored = engagement.score(table.with_columns(label=pl.Series(["R", None, None]))).turns
    assert scored.select("status", "status_from").rows() == [
        ("R", "log"),
        ("F", "built-in"),
        ("A", "feedback"),
    ]


def test_feedback_trains_a_model(home, unseen):
    rated = home.with_columns(feedback=pl.col("label").replace("N", None).is_in(["F", "C"])).drop("label")
    found = engagement.label(unseen, engagement.StatusClassifier("logistic").fit(rated))
    assert (found["predicted"].is_in(["R", "A"]) == found["label"].is_in(["R", "A"])).mean() > 0.95


@pytest.mark.parametrize(
    ("name", "expected"),
    [("no-failures", "F" * 9), ("chinese", "FFFF"), ("missed-fallback", "ACC"), ("handover", "A")],
)
def test_the_shared_cases(shared, name, expected):
    assert statuses(shared / f"cases/dialogues/{name}.csv") == expected


def test_failed_replies_of_llms_are_found_for_people_kept_aside(shared):
    turns = pl.read_ndjson(shared / "data/dialogues/recllm/recllm.jsonl.gz", infer_schema_length=None)
    turns = turns.filter(pl.col("person") % 3 == 0).select("dialogue_id", "turn", "user", "system", "failed")
    found = engagement.label(turns).drop_nulls("failed")
    assert roc_auc_score(~found["failed"], found["p_response_success"]) >= 0.64
    assert (
        found.filter(pl.col("predicted").is_in(["R", "A"]))["failed"].mean() >= 1.4 * found["failed"].mean()
    )
