//! Links, email addresses and network addresses. The stand-ins are from the names and ranges that RFC 2606,
//! 5737, 3849 and 7042 reserve for examples.

use std::net::Ipv6Addr;
use std::ops::Range;

use super::fold::LETTER;
use super::patterns::has;
use super::rules::{Found, Rule, ascii, count_digits};
use super::{Identifier, Kind, Release, digits, names, spoken, stand_ins};

/// The dot of an address, as it is said.
pub const DOTS: &str = "dot|punkt|punto|ponto|point";
/// Top-level domains that are unlikely to be ordinary words in a sentence.
pub const ENDINGS: &str = "com|org|net|edu|gov|info|biz";
/// Email providers. Their names usually mean an email address rather than a web page.
pub const MAIL_HOSTS: &str = "gmail|googlemail|yahoo|hotmail|outlook|icloud|aol|gmx|protonmail|yandex";

/// Letters and digits, for use in a class. See `fold::LETTER`.
const WORD: &str = r"a-z0-9\x01";
/// What joins the parts of a name that is dictated.
const JOINTS: &str = "underscore|dash|hyphen";

/// What follows the `?` of a link, or a `#` with parameters.
pub const QUERY: Rule = (
    || r#"(?:://|[a-z0-9]\.[a-z]{2})[^\s?#"<>\x02]*([?#])([^\s"<>\x02]*[^\s"<>\x02.,;:!?)\]'])"#.into(),
    |found| {
        let has_path = found.text[found.place(0).start..found.place(1).start].contains(&b'/');
        if found.group(2).contains(&b'=') || (has_path && found.group(1) == b"?") {
            report_query(found, found.place(2));
        }
    },
);

/// Reports the values in a query. Its keys stay, and so do small numbers such as that of a page.
fn report_query(found: &mut Found, query: Range<usize>) {
    if found.release == Release::Second {
        return found.report(Identifier::new(query.clone(), Kind::Link, found.written(query), "q=example"));
    }
    let mut start = query.start;
    for pair in found.text[query].split(|&byte| byte == b'&') {
        let key = pair.iter().position(|&byte| byte == b'=').map_or(0, |at| at + 1);
        let (place, value) = (start + key..start + pair.len(), &pair[key..]);
        start += pair.len() + 1;
        if has!(value, r"^\d{{5,}}$")
            || (has!(value, r"^\d{{3,}}$") && names::meaning(&ascii(&pair[..key]), &[]) == names::SECRET)
        {
            found.report(digits::identifier(place, Kind::Link, value, digits::number(value.len())));
        } else if !has!(value, r"^\d*$") {
            found.report(Identifier::new(
                place.clone(),
                Kind::Link,
                found.written(place).to_lowercase(),
                stand_ins::ANY,
            ));
        }
    }
}

/// The name and the password before the host of a link.
pub const CREDENTIALS: Rule = (
    || r#"://([^\s/"<>\x02]+@)"#.into(),
    |found| {
        let first = if found.group(1).contains(&b':') { "name:secret@" } else { "name@" };
        found.report(Identifier::new(found.place(1), Kind::Link, found.written(found.place(1)), first));
    },
);

/// Reports the whole match as an email address. `host` is the text after the name in the stand-in, such as
/// `@example.com` or " at example dot com".
fn report_email(found: &mut Found, first: &str, host: String) {
    let written = found.written(found.place(0)).to_lowercase().replace("%40", "@");
    let written =
        written.replace("at sign", "at").replace("at the rate of", "at").replace("at the rate", "at");
    let typed = |word| match word {
        "at" | "arroba" | "arobase" | "chiocciola" => "@",
        "underscore" => "_",
        "dash" | "hyphen" => "-",
        _ if DOTS.split('|').any(|dot| dot == word) => ".",
        _ => word,
    };
    let value: String = written.split([' ', '[', ']', '(', ')']).map(typed).collect();
    let spell = move |stand_in: &str| [stand_in.split('@').next().unwrap_or(""), &host].concat();
    found.report(Identifier::new(found.place(0), Kind::Email, value, first).spelled(spell));
}

/// An email address as it is typed, or as it stands in a link.
pub const EMAIL: Rule = (
    || {
        let name = format!(r"(?:[{WORD}]+ (?:dot|{JOINTS}) )*[{WORD}_][{WORD}_.+'-]*");
        format!(r"{name}(?:@|%40)(?:[{WORD}-]+\.)+[a-z\x01][{WORD}-]*[{WORD}]")
    },
    |found| {
        let at = if found.group(0).contains(&b'@') { "@" } else { "%40" };
        report_email(found, "name@example.com", [at, "example.com"].concat());
    },
);

/// An address with no top-level domain, such as `jo7@bank`. It may be a truncated email or a payment handle.
pub const HANDLE: Rule = (
    || format!(r"[{WORD}_][{WORD}_.+'-]*@[a-z][a-z0-9]{{2,}}"),
    |found| {
        // Require a digit, dot or underscore in the name, or a known mail host. This spares titles such as
        // "live@wembley".
        if has!(found.group(0), r"[0-9._].*@|@(?:{MAIL_HOSTS})") {
            report_email(found, "name@example", "@example".into());
        }
    },
);

/// An address that is dictated, spelled, disguised with brackets, or split by a tokeniser.
pub const SPOKEN_EMAIL: Rule = (
    || {
        let at = r" ?@ ?| ?[\[(]at[\])] ?| (?:at sign|at the rate(?: of)?|at|arroba|arobase|chiocciola) ";
        let said_dot = format!(r" ?[\[(]dot[\])] ?| (?:{DOTS}) ");
        let joint = format!(r"\.| \. |{said_dot}| (?:{JOINTS}) ");
        let part = format!(r"(?:\b(?:[a-z]\.? )+[a-z]\b\.?|[{WORD}_][{WORD}_+'-]*)");
        let name = format!(r"{part}(?:(?:{joint}){part}| (?:{}|\d+)\b)*", spoken::english());
        let host = format!(r"(?:[a-z]+ mail|{part})(?:(?:{joint}){part}){{0,3}}");
        // A full stop may just end a sentence, so only likely top-level domains are accepted after it.
        let written = format!(r"(?:\.| \. )(?:{ENDINGS}|de|fr|es|uk|ru|nl|ca|br|jp|cn|io)\b|\.[a-z]{{2}}\b");
        format!(r"({name})({at})({host})((?:{said_dot})[a-z\x01]{{2,}}|{written})")
    },
    |found| {
        let last = found.group(4);
        let letters = last.iter().rev().take_while(|&&byte| byte.is_ascii_alphabetic() || byte == LETTER);
        let (dot, ending) = last.split_at(last.len() - letters.count());
        if is_spoken_email(found, dot, ending) {
            report_email(
                found,
                "name@example.com",
                ascii(&[found.group(2), b"example", dot, b"com"].concat()),
            );
        } else {
            // What looked like the host may be the name: "reach me at jo dot li at mail dot com".
            found.next = found.place(3).start;
        }
    },
);

/// Tells "jo at mail dot com" from "look at shop dot com" and "tickets at shop.com".
fn is_spoken_email(found: &Found, dot: &[u8], ending: &[u8]) -> bool {
    let [name, at, host] = [1, 2, 3].map(|group| found.group(group));
    let is_plain_at = at.eq_ignore_ascii_case(b" at ");
    if has!(host, r"^(?:{MAIL_HOSTS})\b") {
        true
    } else if has!(host, r"^(?:www|w\.? w\.? w)\b") {
        false
    } else if dot.contains(&b'.') {
        let is_marked = has!(name, r"[a-z][._0-9]") || has!(found.before(found.place(0).start), "mail");
        at.contains(&b'@') || ((is_marked || !is_plain_at) && has!(ending, "^(?:{ENDINGS})$"))
    } else {
        let is_sentence =
            has!(name, "^(?:look(?:s|ing)?|shop(?:ping)?|online|available|is|are|me|us|it|them|you)$")
                || has!(host, r"^(?:the|a|an|this|that|my|your)$")
                || has!(ending, "^(?:dot|{})$", spoken::english())
                || dot.eq_ignore_ascii_case(b" point ");
        !(is_plain_at && is_sentence)
    }
}

/// A network card's address.
pub const MAC: Rule = (
    || r"\b[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5,}\b".into(),
    |found| {
        let address = found.group(0);
        if address.len() == 17 && is_telling(address) && has!(address, "[a-f:]") {
            let (value, mark) = (ascii(address).to_lowercase().replace('-', ":"), ascii(&address[2..3]));
            let address = Identifier::new(found.place(0), Kind::Ip, value, "00:00:5e:00:53:01");
            found.report(address.spelled(move |stand_in| stand_in.replace(':', &mark)));
        }
    },
);

/// Whether a network address could identify someone. Addresses such as `::1` and `ff:ff:ff:ff:ff:ff` cannot.
fn is_telling(address: &[u8]) -> bool {
    count_digits(address) >= 5 || has!(address, r"[a-f]\d")
}

/// An IPv6 address.
pub const IPV6: Rule = (
    || r"\b[0-9a-f]{1,4}(?:::?[0-9a-f]{1,4}){2,}\b(?:::)?".into(),
    |found| {
        let is_address = str::from_utf8(found.group(0)).is_ok_and(|text| text.parse::<Ipv6Addr>().is_ok());
        if is_address && is_telling(found.group(0)) {
            let value = ascii(found.group(0)).to_lowercase();
            found.report(Identifier::new(found.place(0), Kind::Ip, value, "2001:db8::1"));
        }
    },
);

/// An IPv4 address. Four single digits, as in `1.2.3.4`, are left alone, since they are more often a version.
pub const IPV4: Rule = (
    || r"\d+(\.| dot )\d+(?:(?:\.| dot )\d+){2,}".into(),
    |found| {
        let place = found.place(0);
        if has!(found.group(0), r"^{OCTET}(?:\D+{OCTET}){{3}}$")
            && count_digits(found.group(0)) > 4
            && !follows_version(found.before(place.start))
        {
            let (value, dot) =
                (ascii(found.group(0)).to_lowercase().replace(" dot ", "."), ascii(found.group(1)));
            let address = Identifier::new(place, Kind::Ip, value, "192.0.2.1");
            found.report(address.spelled(move |stand_in| stand_in.replace('.', &dot)));
        }
    },
);

const OCTET: &str = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)";

/// Whether a text ends in a word such as "version" or "build", so that a dotted number after it is a version.
pub fn follows_version(before: &[u8]) -> bool {
    has!(before, r"\b(?:v|ver\.?|version|build|firmware|release|(?:update|upgrade)d?(?: to)?)(?: is|:)? ?$")
}
