//! Regular expressions over folded text, compiled on first use.
//!
//! Threads that share a `Regex` wait for each other's scratch space, and on short texts that wait costs as
//! much as the search. So each thread searches with its own clone, which shares the compiled form.

use regex::bytes::{Regex, RegexBuilder};

/// A pattern over folded text, which ignores case.
pub fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).case_insensitive(true).build().expect("the pattern is valid")
}

/// This thread's copy of a pattern, as an `Rc<Regex>`. The spelling is worked out only once.
macro_rules! pattern {
    ($spelling:expr) => {{
        static SHARED: std::sync::LazyLock<regex::bytes::Regex> =
            std::sync::LazyLock::new(|| $crate::masking::patterns::compile($spelling));
        thread_local!(static OWN: std::rc::Rc<regex::bytes::Regex> = SHARED.clone().into());
        OWN.with(std::rc::Rc::clone)
    }};
}
pub(super) use pattern;

/// Whether folded text has a match of a pattern, which is written like the arguments of `format!`.
macro_rules! has {
    ($text:expr, $($spelling:tt)+) => {
        $crate::masking::patterns::pattern!(&format!($($spelling)+)).is_match($text)
    };
}
pub(super) use has;
