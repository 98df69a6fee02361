//! Replacing identifiers with made-up ones of the same kind and shape.
//!
//! A text is first folded to one ASCII byte for each character (`fold`), so that the rules need not know
//! about scripts, and so that all positions here count characters. A cheap filter (`sieve`) skips nearly all
//! ordinary text. The `rules` search the rest for identifiers by their shape. Other values are recognised by
//! the name of their key or slot (`names`), and are then masked wherever the test repeats them (`repeats`).
//!
//! A [`Masker`] holds the mapping of one test: equal values get equal `stand_ins`, and different values
//! different ones. `alignment` works that mapping out again from a masked test and its raw request.

mod addresses;
mod alignment;
mod dialogue;
mod digits;
mod fold;
mod harmless;
mod learning;
mod leaves;
mod masker;
mod names;
mod numbers;
mod patterns;
mod pseudonyms;
mod repeats;
mod replacing;
mod rules;
mod secrets;
mod sieve;
mod slots;
mod spoken;
mod stand_ins;

use std::ops::Range;

pub use alignment::{Alignment, Sides, has_stand_in, is_masked_from};
pub use dialogue::{Request, situations};
pub use masker::{Masker, Release};
pub use names::{is_measure, is_personal, slot_stand_in};
pub use pseudonyms::Pseudonyms;
pub use slots::{MaskedSlot, is_name};

/// What was replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An email address.
    Email,
    /// A phone number.
    Phone,
    /// A payment card's number.
    Card,
    /// An international bank account number.
    Iban,
    /// A number in the shape of a national id.
    NationalId,
    /// An IP or MAC address.
    Ip,
    /// A key, a password or a PIN.
    Secret,
    /// A random string, such as a UUID.
    Token,
    /// The credentials of a link, or a value in its query.
    Link,
    /// Any other long number.
    Number,
    /// The value of a slot that the user named.
    Slot,
    /// A person's name, street or date of birth.
    Person,
}

/// The name of each [`Kind`], in order.
pub const KINDS: [&str; 12] = [
    "email",
    "phone",
    "card",
    "iban",
    "national_id",
    "ip",
    "secret",
    "token",
    "link",
    "number",
    "slot",
    "person",
];

/// An identifier in a text.
struct Identifier {
    place: Range<usize>,
    kind: Kind,
    /// The normalised value that all its spellings share, such as the digits of a number.
    value: String,
    /// The first of the stand-ins that it may get, in the same form as `value`.
    first: String,
    /// Formats a stand-in the way that this identifier is written, such as with the same digit groups.
    spell: Box<dyn Fn(&str) -> String>,
}

impl Identifier {
    /// An identifier whose stand-in is inserted without any formatting.
    fn new(place: Range<usize>, kind: Kind, value: impl Into<String>, first: impl Into<String>) -> Self {
        Self { place, kind, value: value.into(), first: first.into(), spell: Box::new(str::to_owned) }
    }

    fn spelled(self, spell: impl Fn(&str) -> String + 'static) -> Self {
        Self { spell: Box::new(spell), ..self }
    }
}

/// Identifiers in the order of the text. Of two that start together, the longer comes first.
fn in_order(mut identifiers: Vec<Identifier>) -> Vec<Identifier> {
    identifiers.sort_by_key(|found| (found.place.start, std::cmp::Reverse(found.place.end)));
    identifiers
}
