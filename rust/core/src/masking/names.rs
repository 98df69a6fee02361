//! What the name of a key, a slot, an argument or a column says about the values under it.

use std::sync::LazyLock;

use regex::RegexSet;

use super::{Kind, stand_ins};

/// What values under a name are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// The name says nothing, so values are masked only by their shape.
    Ordinary,
    /// Part of how a request or a call is spelled, such as a role or a tool's name.
    Structure,
    /// A time, an amount, a size or a version. Such a number stays, however long it is.
    Measure,
    /// An id. A long number under such a name is masked even if it looks like a Unix time.
    Id,
    /// The id of a person. It is treated as any `Id`, and is also masked if it is a handle such as `jo_li_12`.
    UserId,
    /// Personal data, which is masked whatever it looks like. The fields are its kind and its first stand-in.
    Personal(Kind, &'static str),
}

/// The meaning of what follows a word such as "password".
pub const SECRET: Meaning = Meaning::Personal(Kind::Secret, stand_ins::PASSWORD);
/// The meaning of a value in a link's query.
pub const IN_LINK: Meaning = Meaning::Personal(Kind::Link, stand_ins::ANY);

/// Patterns for the last words of a name. The first that fits decides.
const MEANINGS: [(&str, Meaning); 11] = [
    ("role|type|required|free|(?:function|calls|also right) name", Meaning::Structure),
    (
        "pass ?(?:word|code|phrase)|passwd|pwd|pin(?: code| number)?|cv[vc] ?2?|otp|secret(?: key)?|ssn|\
         (?:security|verification|access) (?:code|answer)|(?:api|private) ?key|(?:access|auth|api|refresh) token|\
         social security(?: number)?",
        SECRET,
    ),
    (
        "(?:first|given|middle) ?name|forename|name (?:first|given|middle)",
        Meaning::Personal(Kind::Person, "Robin"),
    ),
    (
        "(?:last|family|maiden) ?name|surname|name (?:last|family)",
        Meaning::Personal(Kind::Person, "Exampleson"),
    ),
    (
        "(?:full|(?:card ?)?holder|customer|passenger|patient) ?name",
        Meaning::Personal(Kind::Person, "Alex Example"),
    ),
    ("dob|date of birth|birth ?(?:date|day)", Meaning::Personal(Kind::Person, stand_ins::DATE)),
    ("(?:ip|ipv ?[46]|mac|e ?mail|web|server|host|wallet|contract|memory) address", Meaning::Ordinary),
    (r"(?:address|street)(?: line| name)?(?: \d)?", Meaning::Personal(Kind::Person, "1 Example Street")),
    (
        "time|timestamp|date|datetime|ts|at|epoch|utc|created|updated|since|until|after|before|deadline|expires|\
         duration|latency|ms|ns|millis|seconds|count|rows?|index|turns?|tokens|bytes|size|weight|quantity|\
         price|amount|total|cents|cost|fee|balance|budget|salary|income|revenue|principal|version|build|\
         (?:time|timestamp|amount|price) [a-z]+",
        Meaning::Measure,
    ),
    ("(?:user|customer|member|patient) ?id|user ?name|login", Meaning::UserId),
    ("ids?|number|no|phone|account|order", Meaning::Id),
];

/// The first stand-in for a slot that the user named, chosen by the words that the slot's name contains.
const SLOT_STAND_INS: [(&str, &str); 5] = [
    ("mail", "name@example.com"),
    ("address|street", "1 Example Street"),
    ("city|town|location|place|destination|origin", "Exampleton"),
    ("number|code|pin|zip|phone|account", "9001"),
    ("name|person|contact|recipient|sender|attendee|user|customer", "Alex Example"),
];

/// A name's words in lower case, with a space before each: `billing.zipCode2` is " billing zip code 2".
fn words(name: &str) -> String {
    let (mut words, mut last) = (String::new(), ' ');
    for letter in name.chars() {
        let is_new = !last.is_alphanumeric()
            || last.is_numeric() != letter.is_numeric()
            || (last.is_lowercase() && letter.is_uppercase());
        if letter.is_alphanumeric() {
            words.extend(is_new.then_some(' ').into_iter().chain(letter.to_lowercase()));
        }
        last = letter;
    }
    words
}

/// The meaning of a name, which may include its parent, as in `billing.street`. `slots` are the slots that
/// the user named.
pub fn meaning(name: &str, slots: &[String]) -> Meaning {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        let patterns = MEANINGS.map(|(pattern, _)| format!("(?-u: (?:{pattern})$)"));
        RegexSet::new(patterns).expect("the patterns are valid")
    });
    let lowered = name.to_lowercase();
    // A slot may be an argument of one of several tools, as in `call.contact`.
    let is_own = |slot: &&String| {
        lowered.strip_suffix(slot.as_str()).is_some_and(|parent| parent.is_empty() || parent.ends_with('.'))
    };
    let own = PATTERNS.matches(&words(name)).iter().next().map_or(Meaning::Ordinary, |at| MEANINGS[at].1);
    match slots.iter().find(is_own) {
        Some(slot) if !lowered.ends_with("function.name") && !lowered.ends_with("calls.name") => {
            Meaning::Personal(Kind::Slot, slot_stand_in(slot))
        }
        _ => own,
    }
}

/// The first stand-in for the values of a slot that the user named.
pub fn slot_stand_in(name: &str) -> &'static str {
    let name = name.to_lowercase();
    let fits = |(words, _): &&(&str, &str)| words.split('|').any(|word| name.contains(word));
    SLOT_STAND_INS.iter().find(fits).map_or(stand_ins::ANY, |(_, stand_in)| stand_in)
}

/// Whether a name, such as `created_at` or `latencyMs`, is that of a time, an amount, a size or a version.
pub fn is_measure(name: &str) -> bool {
    meaning(name, &[]) == Meaning::Measure
}

/// Whether a name, such as `password` or `lastName`, is that of a secret or of a person's details.
pub fn is_personal(name: &str) -> bool {
    matches!(meaning(name, &[]), Meaning::Personal(..))
}

/// Every meaning that a value can be remembered with. A meaning is serialised as its position in this list.
pub fn all() -> impl Iterator<Item = Meaning> {
    let of_slots = SLOT_STAND_INS.map(|(_, first)| first).into_iter().chain([stand_ins::ANY]);
    let of_slots = of_slots.map(|first| Meaning::Personal(Kind::Slot, first));
    MEANINGS.into_iter().map(|(_, meaning)| meaning).chain(of_slots).chain([IN_LINK])
}
