//! Texts as runs of word numbers.

use rayon::prelude::*;

use crate::interner::Interner;
use crate::tokens::{Tokens, high_bits, ones};
use crate::vectors::CHUNK;
use crate::{Control, Result};

/// A list of texts, split into words that are numbered roughly from the most used.
pub struct Words {
    vocabulary: Interner,
    /// For each word number, its number in the vocabulary.
    spellings: Vec<u32>,
    /// How many words are used more than once.
    pub(super) repeated: usize,
    /// Each part but the last has this many texts.
    part_size: usize,
    parts: Vec<Part>,
}

#[derive(Default)]
struct Part {
    words: Vec<u32>,
    /// Where each text's words start, and where the last text's end.
    starts: Vec<u32>,
}

/// Splits at ASCII white space, as fastText does. Each 64 bytes become a bit mask, which spares most
/// branches.
fn split<'a>(text: &'a str, words: &mut Vec<&'a str>) {
    let mut start = 0;
    for (block, bytes) in text.as_bytes().chunks(64).enumerate() {
        let mut padded = [b'.'; 64];
        padded[..bytes.len()].copy_from_slice(bytes);
        let is_space = padded.map(|byte| u8::from(matches!(byte, b' ' | b'\t'..=b'\r')) << 7);
        let eights = is_space.as_chunks::<8>().0.iter().rev();
        for at in ones(eights.fold(0, |mask, &eight| mask << 8 | high_bits(u64::from_le_bytes(eight)))) {
            let end = 64 * block + at;
            if end > start {
                words.push(&text[start..end]);
            }
            start = end + 1;
        }
    }
    if start < text.len() {
        words.push(&text[start..]);
    }
}

/// Orders words from the most used, in wide bands, and by spelling within a band.
///
/// Neighbours in spelling share many n-grams, whose rows are then still in the processor's cache.
fn order(uses: u32, spelling: &str) -> u64 {
    let band = if uses < 3 { uses } else { 3 + uses.ilog2() / 4 };
    let mut key = [0; 8];
    key[0] = !(band as u8);
    key[1..].iter_mut().zip(spelling.bytes()).for_each(|(key, byte)| *key = byte);
    u64::from_be_bytes(key)
}

impl Part {
    fn read(
        texts: &mut dyn ExactSizeIterator<Item = &str>,
        tokenise: bool,
        control: &Control,
    ) -> Result<(Self, Interner, Vec<u32>)> {
        let mut part =
            Self { words: Vec::with_capacity(8 * texts.len()), starts: Vec::with_capacity(texts.len() + 1) };
        let (mut vocabulary, mut tokens) = (Interner::default(), vec![Tokens::default(); 64]);
        part.starts.push(0);
        while texts.len() > 0 {
            control.check()?;
            let mut words = Vec::with_capacity(512);
            for (tokens, text) in tokens.iter_mut().zip(&mut *texts) {
                if tokenise {
                    words.extend(tokens.read(text).iter())
                } else {
                    split(text, &mut words)
                }
                let end = u32::try_from(part.words.len() + words.len());
                part.starts
                    .push(end.map_err(|_| crate::Error::Input("too many words to embed at once".into()))?);
            }
            vocabulary.intern_all(&words, &mut part.words);
        }
        let mut uses = vec![0_u32; vocabulary.iter().len()];
        part.words.iter().for_each(|&word| uses[word as usize] += 1);
        Ok((part, vocabulary, uses))
    }
}

impl Words {
    /// Splits `count` texts, into nludiv's tokens or else at white space.
    pub fn new<'a>(
        count: usize,
        text: impl Fn(usize) -> &'a str + Sync,
        tokenise: bool,
        control: &Control,
    ) -> Result<Self> {
        let part_size = count.div_ceil(rayon::current_num_threads()).clamp(CHUNK, 1 << 24);
        let read = |part: usize| {
            Part::read(
                &mut (part * part_size..count.min((part + 1) * part_size)).map(&text),
                tokenise,
                control,
            )
        };
        let read = (0..count.div_ceil(part_size)).into_par_iter().map(read).collect::<Result<Vec<_>>>()?;

        let (mut vocabulary, mut uses, mut parts) = (Interner::default(), Vec::<u32>::new(), Vec::new());
        for (part, own, own_uses) in read {
            control.check()?;
            let mut numbers = Vec::with_capacity(own_uses.len());
            if parts.is_empty() {
                vocabulary = own;
                numbers.extend(0..own_uses.len() as u32);
            } else {
                vocabulary.intern_all(&own.iter().collect::<Vec<_>>(), &mut numbers);
            }
            uses.resize(vocabulary.iter().len(), 0);
            numbers
                .iter()
                .zip(own_uses)
                .for_each(|(&word, more)| uses[word as usize] = uses[word as usize].saturating_add(more));
            parts.push((part, numbers));
        }
        let key = |word: u32| (order(uses[word as usize], vocabulary.get(word)), word);
        let mut keys: Vec<(u64, u32)> = (0..uses.len() as u32).into_par_iter().map(key).collect();
        keys.par_sort_unstable();
        let spellings: Vec<u32> = keys.into_iter().map(|(_, word)| word).collect();
        let mut ranks = vec![0; uses.len()];
        spellings.iter().zip(0..).for_each(|(&word, rank)| ranks[word as usize] = rank);
        let renumber = |(mut part, mut numbers): (Part, Vec<u32>)| {
            numbers.iter_mut().for_each(|number| *number = ranks[*number as usize]);
            part.words.iter_mut().for_each(|word| *word = numbers[*word as usize]);
            part
        };
        let repeated = uses.iter().filter(|&&uses| uses > 1).count();
        Ok(Self {
            vocabulary,
            spellings,
            repeated,
            part_size,
            parts: parts.into_par_iter().map(renumber).collect(),
        })
    }

    /// The number of texts.
    pub fn texts(&self) -> usize {
        self.parts.iter().map(|part| part.starts.len() - 1).sum()
    }

    /// The words of text number `text`, or none past the last.
    #[inline(always)]
    pub(super) fn of(&self, text: usize) -> &[u32] {
        let (part, at) = (self.parts.get(text / self.part_size), text % self.part_size);
        part.and_then(|part| {
            Some(&part.words[*part.starts.get(at)? as usize..*part.starts.get(at + 1)? as usize])
        })
        .unwrap_or(&[])
    }

    /// The number of different words.
    pub(super) fn distinct(&self) -> usize {
        self.spellings.len()
    }

    pub(super) fn spelling(&self, word: u32) -> &str {
        self.vocabulary.get(self.spellings[word as usize])
    }
}
