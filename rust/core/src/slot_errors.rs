//! Pairing predicted slots with the expected ones (Makhoul et al. 1999).

use crate::annotation::Slot;
use crate::tokens::Tokens;

/// A slot that is wrong, missed or extra: the expected one, the predicted one, or both.
pub type Mismatch<'a> = (Option<&'a Slot<'a>>, Option<&'a Slot<'a>>);

/// The slot errors of a prediction. Each side is a text with its slots. An expected and a predicted slot with
/// the same name and value are correct. Of the rest, two with the same name count as one substitution.
///
/// Names are compared in any case, and values by their tokens. A name that is predicted twice for one span,
/// as by two extractors, counts once.
///
/// A value may be resolved from the words, as "New York" is from "NYC". If the test has only the words "NYC",
/// a prediction that resolves those words is right. If the test has the resolved value, predicting just "NYC"
/// is right only with `spans_only`, which is for models that cannot resolve values.
pub fn mismatches<'a>(
    expected: (&str, &'a [Slot<'a>]),
    predicted: (&str, &'a [Slot<'a>]),
    spans_only: bool,
) -> Vec<Mismatch<'a>> {
    let same_name = |a: &Slot, b: &Slot| a.name == b.name || a.name.to_lowercase() == b.name.to_lowercase();
    let same_words = |a: &str, b: &str| a == b || Tokens::of(a).joined() == Tokens::of(b).joined();
    let same_value = |a: &Slot, b: &Slot| same_words(a.value_in(expected.0), b.value_in(predicted.0));
    let same_surface = |a: &Slot, b: &Slot| match (&a.value, &a.span, &b.value, &b.span) {
        (Some(_), Some(span), _, Some(_)) if spans_only => {
            same_words(&expected.0[span.clone()], b.value_in(predicted.0))
        }
        (None, _, Some(_), Some(span)) => same_words(a.value_in(expected.0), &predicted.0[span.clone()]),
        _ => false,
    };
    let mut missed: Vec<&Slot> = expected.1.iter().collect();
    let mut extra: Vec<&Slot> = predicted.1.iter().collect();
    let take = |extra: &mut Vec<&'a Slot<'a>>, wanted: &Slot, fits: &dyn Fn(&Slot, &Slot) -> bool| {
        extra.iter().position(|slot| same_name(wanted, slot) && fits(wanted, slot)).map(|at| extra.remove(at))
    };
    missed.retain(|slot| take(&mut extra, slot, &same_value).is_none());
    missed.retain(|slot| take(&mut extra, slot, &same_surface).is_none());
    // Drop duplicate predictions of a slot. One copy stays as an extra slot only if no copy was paired.
    let mut seen: Vec<&Slot> = Vec::new();
    if !extra.is_empty() {
        seen.extend(predicted.1.iter().filter(|slot| !extra.iter().any(|left| std::ptr::eq(*left, *slot))));
    }
    extra.retain(|slot| {
        let is_copy =
            |other: &&Slot| slot.span.is_some() && slot.span == other.span && same_name(slot, other);
        let is_new = !seen.iter().any(is_copy);
        seen.push(slot);
        is_new
    });
    let mut found: Vec<Mismatch> =
        missed.into_iter().map(|slot| (Some(slot), take(&mut extra, slot, &|_, _| true))).collect();
    found.extend(extra.into_iter().map(|slot| (None, Some(slot))));
    found
}
