//! The kernels that read the text of dialogues.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray, Float32Array, UInt8Array, UInt32Array};
use nludiv_core::engagement::features::{Extractor, Features, PLACES, Settings};
use nludiv_core::engagement::languages::Languages;
use nludiv_core::engagement::reader::{Marks, Reader, Turn};
use nludiv_core::engagement::rules::{self, OUTCOMES, Verdict, Weights};
use nludiv_core::engagement::signals::SIGNALS;
use nludiv_core::engagement::{check_offsets, lexicon};
use nludiv_core::{Control, Error, Result};
use numpy::{IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use super::dialogues::Rows;
use crate::arrow::{Frame, Table, cell, chunk, column};
use crate::job::{Job, raise};

/// Dialogues that one thread reads at a time.
const PIECE: usize = 128;

/// The names of the labeller's signals, and the names of its other reasons for a status. A reason's code is
/// its position in the two lists joined together.
#[pyfunction]
pub fn reasons() -> (Vec<&'static str>, Vec<&'static str>) {
    (SIGNALS.map(|(name, _)| name).to_vec(), OUTCOMES.to_vec())
}

/// The kinds of phrase.
#[pyfunction]
pub fn phrase_kinds() -> Vec<&'static str> {
    lexicon::cue::NAMES.to_vec()
}

/// Phrases by language and kind, ready for matching.
///
/// Its methods take a table with the String columns `user` and `system` and any of the Boolean [`Marks`],
/// and the offsets of its dialogues. Progress is in turns.
#[pyclass(frozen)]
pub struct Phrasebook {
    languages: Languages,
    is_plain: bool,
}

#[pymethods]
impl Phrasebook {
    /// `foreign` holds common words of other languages. For `is_plain`, see [`Reader::new`].
    #[new]
    fn new(phrases: Vec<HashMap<String, Vec<String>>>, foreign: &str, is_plain: bool) -> PyResult<Self> {
        if phrases.is_empty() {
            return Err(raise(Error::Input("there are no phrases".into())));
        }
        let mut languages = Languages::default();
        for kinds in &phrases {
            let pairs = kinds.iter().flat_map(|(kind, all)| all.iter().map(move |one| (&kind[..], &one[..])));
            languages.add(pairs).map_err(raise)?;
        }
        languages.add_foreign(foreign);
        Ok(Self { languages, is_plain })
    }

    /// A row for each turn: its [`Verdict`], and whether its dialogue's language `is_known`.
    fn label(
        &self,
        py: Python<'_>,
        table: Table,
        offsets: PyReadonlyArray1<'_, u32>,
        weights: (f32, [f32; SIGNALS.len()], f32),
        job: Job,
    ) -> PyResult<Frame> {
        let (offsets, (prior, signals, threshold)) = (offsets.as_slice()?, weights);
        let weights = Weights { prior, signals, threshold };
        job.run(py, |control| {
            let start = <(Vec<Verdict>, Vec<bool>)>::default;
            let pieces =
                self.each_dialogue(&table, offsets, control, start, |turns, is_known, (verdicts, known)| {
                    rules::label(turns, &weights, verdicts);
                    known.resize(verdicts.len(), is_known);
                })?;
            let (verdicts, known): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
            let (verdicts, known) = (verdicts.concat(), known.concat());
            let all = || verdicts.iter();
            let codes = |of: fn(&Verdict) -> u8| column(UInt8Array::from(all().map(of).collect::<Vec<_>>()));
            Ok(Frame(vec![chunk([
                ("status", codes(|verdict| verdict.status as u8)),
                ("reason", codes(|verdict| verdict.reason)),
                ("if_right", codes(|verdict| verdict.if_right as u8)),
                ("if_wrong", codes(|verdict| verdict.if_wrong as u8)),
                (
                    "log_odds",
                    column(Float32Array::from(all().map(|verdict| verdict.log_odds).collect::<Vec<_>>())),
                ),
                (
                    "signals",
                    column(UInt32Array::from(all().map(|verdict| verdict.signals).collect::<Vec<_>>())),
                ),
                ("is_known", column(BooleanArray::from(known))),
            ])]))
        })
    }

    /// Returns each turn's numeric features, the terms of all turns in one flat array, and each turn's term
    /// count.
    ///
    /// `groups` switches on the basic, action, lexical, phrasal, history and similarity features, in that
    /// order. With a sorted `vocabulary`, each term is replaced by its position there, and unlisted terms are
    /// dropped.
    #[allow(clippy::too_many_arguments)]
    fn features<'py>(
        &self,
        py: Python<'py>,
        table: Table,
        offsets: PyReadonlyArray1<'py, u32>,
        window: [bool; PLACES],
        groups: [bool; 6],
        vocabulary: Option<PyReadonlyArray1<'py, u32>>,
        job: Job,
    ) -> PyResult<(Bound<'py, PyArray2<f32>>, Rows<'py>, Rows<'py>)> {
        let [basic, action, lexical, phrasal, history, similarity] = groups;
        let settings = Settings { window, basic, action, lexical, phrasal, history, similarity };
        let (offsets, vocabulary) =
            (offsets.as_slice()?, vocabulary.as_ref().map(|v| v.as_slice()).transpose()?);
        let all = job.run(py, |control| {
            let columns: Option<foldhash::HashMap<u32, u32>> =
                vocabulary.map(|terms| terms.iter().copied().zip(0..).collect());
            let column = |term| columns.as_ref().map_or(Some(term), |columns| columns.get(&term).copied());
            let start = || (Extractor::new(settings), Features::default());
            let pieces =
                self.each_dialogue(&table, offsets, control, start, |turns, _, (extractor, features)| {
                    extractor.dialogue(turns, column, features);
                })?;
            Ok(pieces.into_iter().fold(Features::default(), |mut all, (_, piece)| {
                all.numbers.extend(piece.numbers);
                all.terms.extend(piece.terms);
                all.counts.extend(piece.counts);
                all
            }))
        })?;
        let numbers =
            all.numbers.into_pyarray(py).reshape([table.height(), Extractor::new(settings).width()])?;
        Ok((numbers, all.terms.into_pyarray(py), all.counts.into_pyarray(py)))
    }
}

impl Phrasebook {
    /// Calls `work` on each dialogue's turns, with a flag that says whether its language is known.
    ///
    /// The dialogues are read in parallel pieces. `start` makes an empty result for each piece, which `work`
    /// fills.
    fn each_dialogue<T: Send>(
        &self,
        table: &Table,
        offsets: &[u32],
        control: &Control,
        start: impl Fn() -> T + Sync,
        work: impl Fn(&[Turn], bool, &mut T) + Sync,
    ) -> Result<Vec<T>> {
        check_offsets(offsets, table.height())?;
        let (users, systems) = (table.strings("user")?, table.strings("system")?);
        let marks = ["fallback", "handed_over", "tool_error", "tool_loop"]
            .map(|name| table.column(name).and_then(|column| column.as_boolean_opt()));
        let row = |row: usize| {
            let [user, system] = [users, systems].map(|column| cell(column, row).unwrap_or_default());
            let [fallback, handed_over, tool_error, tool_loop] =
                marks.map(|marks| marks.is_some_and(|marks| marks.is_valid(row) && marks.value(row)));
            (user, system, Marks { fallback, handed_over, tool_error, tool_loop })
        };
        let piece = |reader: &mut Reader<'_>, first: usize| {
            let mut made = start();
            for bounds in offsets[first..].windows(2).take(PIECE) {
                control.check()?;
                let (turns, is_known) = reader.read((bounds[0] as usize..bounds[1] as usize).map(row));
                work(turns, is_known, &mut made);
            }
            control.advance((offsets[(first + PIECE).min(offsets.len() - 1)] - offsets[first]) as usize);
            Ok(made)
        };
        (0..offsets.len() - 1)
            .into_par_iter()
            .step_by(PIECE)
            .map_init(|| Reader::new(&self.languages, self.is_plain), piece)
            .collect()
    }
}
