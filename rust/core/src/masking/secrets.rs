//! Keys, random tokens, and what follows a word such as "password".

use std::ops::Range;

use super::patterns::has;
use super::rules::{Found, Rule, ascii, count_digits, count_switches};
use super::{Identifier, Kind, digits, spoken, stand_ins};

/// How the keys of well-known services begin, and a JSON web token.
pub const PREFIXES: &str = "sk-proj-|sk_live_|sk_test_|sk-|sk_|pk_|rk_|ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|hf_|npm_|\
    xoxa-|xoxb-|xoxp-|xoxs-|AKIA|ASIA|AIza|eyJh|eyJ0";
/// Words after which a string with digits or symbols is a secret.
pub const PASSWORD_CUES: &str = "password|passwd|pwd|passcode|passphrase|passwort|kennwort|contrasena|senha|\
    mot de passe|token|secret|key|apikey|bearer";
/// Words after which a short number is a secret.
pub const CODE_CUES: &str = "pin|cvv|cvc|otp|passcode|password|passwort|security code|verification code|\
    access code|ssn|social security";

/// What may stand between a cue and its secret.
const BETWEEN: &str =
    r#"(?:'s)?(?: (?:number|code|is|was|to|from|now|be|ist|lautet|es|est|e))*(?:["']? ?[:=]\s{0,2}| )["']?"#;

/// Reports a token. Its stand-in has `a0a0…` for the letters and digits, so it still looks like a token and
/// is valid hexadecimal.
fn report_token(found: &mut Found, place: Range<usize>, kind: Kind) {
    let (token, mut filler) = (&found.text[place.clone()], b"a0".iter().cycle());
    let fill = |byte: &u8| *byte.is_ascii_alphanumeric().then(|| filler.next()).flatten().unwrap_or(byte);
    let first: Vec<u8> = token.iter().map(fill).collect();
    found.report(Identifier::new(place, kind, ascii(token).to_lowercase(), ascii(&first)));
}

/// An API key that is recognised by its prefix, such as `sk-`. The prefix is kept.
pub const KEY: Rule = (
    || format!(r"\b(?-i:{PREFIXES})([a-z0-9_-]{{15,}}[a-z0-9](?:\.[a-z0-9_-]{{15,}}[a-z0-9])*)"),
    |found| {
        if has!(found.group(1), "(?-i)[A-Z0-9]|[a-z]{{16}}") {
            report_token(found, found.place(1), Kind::Secret);
        }
    },
);

/// A password after a cue word. A short value of letters alone is masked only after `=`, since otherwise it
/// cannot be told from "my password is wrong".
pub const PASSWORD: Rule = (
    || format!(r#"(?:\b|_)(?:{PASSWORD_CUES}){BETWEEN}([^\s"'\x02]{{5,}}[^\s"'\x02.,;:*?)\]}}])"#),
    |found| {
        let value = found.group(1);
        let is_other_kind = has!(value, r"^[^a-z]*$|@.+\.[a-z]{{2}}|://|^\d+(?::\d+)?[a-z]{{2}}$");
        let is_assigned = has!(found.before(found.place(1).start), r#"= ?["']?$"#);
        if (is_assigned || has!(value, r"[0-9@#$%&*^_]|!.|[a-z]{{20}}")) && !is_other_kind {
            let place = found.place(1);
            found.report(Identifier::new(
                place.clone(),
                Kind::Secret,
                found.written(place).to_lowercase(),
                stand_ins::PASSWORD,
            ));
        } else {
            // The rejected value may end in another cue, so search its end again. Going back at most 40
            // characters, which is enough for a cue, keeps the time linear.
            found.next = found.place(1).start.max(found.next.saturating_sub(40));
        }
    },
);

/// A PIN or a one-time code, typed or dictated. Longer numbers are masked with no cue.
pub const CODE: Rule = (
    || {
        let word = spoken::english();
        format!(
            r"(?:\b|_)(?:{CODE_CUES}){BETWEEN}(?:(\d(?:[ -]?\d){{2,}})|((?:{word})(?:[ ,-]+(?:{word})){{2,}}))\b"
        )
    },
    |found| {
        if found.group(1).is_empty() {
            let said = spoken::Said::read(found.group(2));
            let first = digits::number(said.digits.len());
            found.report(said.identifier(found.place(2), Kind::Secret, 0, first));
        } else if !has!(found.after(found.place(1).end), r"^[.:/,-]\d") {
            let first = digits::number(count_digits(found.group(1)));
            found.report(digits::identifier(found.place(1), Kind::Secret, found.group(1), first));
        }
    },
);

/// A UUID, which may by chance have too few letters to look random.
pub const UUID: Rule = (
    || r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}".into(),
    |found| {
        if count_digits(found.group(0)) >= 5 {
            report_token(found, found.place(0), Kind::Token);
        }
    },
);

/// A long string that switches between lower case, capitals and digits too often to be words.
pub const TOKEN: Rule = (
    || r"[a-z0-9][a-z0-9_+/-]{14,}[a-z0-9]".into(),
    |found| {
        let Range { start, end } = found.place(0);

        let inner = without_words(&found.text[start..end]);
        let place = start + inner.start..start + inner.end;
        let token = &found.text[place.clone()];
        let humps =
            token.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        let changes = count_switches(token) + humps.count();
        // Several countries' national ids mix letters and digits as much, but are short and in capitals. A
        // later rule masks them.
        let is_id = has!(token, "^(?-i:[A-Z]{{4}}[A-Z0-9]{{12,14}})$") && count_digits(token) >= 6;
        if !is_id && token.len() >= 16 && changes >= (token.len() / 6).max(4) && has!(token, r"[a-z]\d") {
            report_token(found, place, Kind::Token);
        }
    },
);

/// What is left of a path or a name without the plain words at its ends, as in `orders/7f3a…/status`.
fn without_words(text: &[u8]) -> Range<usize> {
    let is_word = |part: &&[u8]| part.iter().all(u8::is_ascii_lowercase);
    let parts = || text.split(|byte| !byte.is_ascii_alphanumeric());
    let start: usize = parts().take_while(is_word).map(|part| part.len() + 1).sum();
    let after: usize = parts().rev().take_while(is_word).map(|part| part.len() + 1).sum();
    if start > text.len() { 0..0 } else { start..text.len() - after }
}
