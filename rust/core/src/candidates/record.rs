//! An utterance as bytes that are equal exactly when two rows are.
//!
//! Numbers are written seven bits a byte. The labels and slot names are numbers of an [`Interner`].

use super::Utterance;
use crate::annotation::Slot;
use crate::interner::Interner;

fn put(bytes: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn put_text(bytes: &mut Vec<u8>, text: &str) {
    put(bytes, text.len());
    bytes.extend_from_slice(text.as_bytes());
}

/// Appends the record of `utterance`.
pub fn write(utterance: &Utterance, mut number: impl FnMut(&str) -> u32, bytes: &mut Vec<u8>) {
    put_text(bytes, utterance.text);
    put(bytes, number(utterance.domain) as usize);
    put(bytes, number(utterance.intent) as usize);
    put(bytes, utterance.slots.len() << 1 | usize::from(utterance.tools != 0));
    if utterance.tools != 0 {
        put(bytes, utterance.tools as usize);
    }
    for slot in &utterance.slots {
        let flags = usize::from(slot.span.is_some()) | usize::from(slot.value.is_some()) << 1;
        put(bytes, (number(&slot.name) as usize) << 2 | flags);
        slot.span.iter().flat_map(|span| [span.start, span.end]).for_each(|edge| put(bytes, edge));
        slot.value.iter().for_each(|value| put_text(bytes, value));
    }
}

/// Reads from the start of a record.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline(always)]
    fn number(&mut self) -> usize {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return usize::from(*byte);
        }
        let length = self.0.iter().position(|&byte| byte < 0x80).expect("a number ends") + 1;
        let (number, rest) = self.0.split_at(length);
        self.0 = rest;
        number.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f))
    }

    /// The text alone.
    pub fn text(&mut self) -> &'a str {
        let length = self.number();
        let (text, rest) = self.0.split_at(length);
        self.0 = rest;
        // SAFETY: a reader is only given records that `write` made, and follows its layout. So these are
        // the bytes of a whole `str`.
        unsafe { std::str::from_utf8_unchecked(text) }
    }

    /// The whole utterance.
    pub fn utterance(&mut self, names: &'a Interner) -> Utterance<'a> {
        let mut utterance = Utterance::default();
        self.read(names, &mut utterance);
        utterance
    }

    /// Replaces `out` with the whole utterance.
    #[inline]
    pub fn read(&mut self, names: &'a Interner, out: &mut Utterance<'a>) {
        out.text = self.text();
        [out.domain, out.intent] = [(); 2].map(|()| names.get(self.number() as u32));
        let size = self.number();
        out.tools = if size & 1 == 0 { 0 } else { self.number() as u64 };
        let slots = (0..size >> 1).map(|_| {
            let head = self.number();
            let span = (head & 1 != 0).then(|| self.number()..self.number());
            let value = (head & 2 != 0).then(|| self.text().into());
            Slot { name: names.get((head >> 2) as u32).into(), value, span, role: None }
        });
        out.slots.clear();
        out.slots.extend(slots);
    }
}
