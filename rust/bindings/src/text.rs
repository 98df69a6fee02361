//! The tokeniser and the pairwise metrics.

use arrow_array::builder::StringViewBuilder;
use nludiv_core::pairwise::{jaccard, self_bleu};
use nludiv_core::tokens::{self, Tokens};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use rayon::prelude::*;

use crate::arrow::{Frame, Table, cell, chunk, column, in_pieces};
use crate::job::Job;

/// The column `tokens`: the tokens of each cell of the column `text`, joined by spaces.
#[pyfunction]
pub fn tokenise(py: Python<'_>, table: Table, job: Job) -> PyResult<Frame> {
    job.run(py, |control| {
        let texts = table.strings("text")?;
        let chunks = in_pieces(table.height(), control, |rows| {
            let (mut joined, mut tokens) = (StringViewBuilder::with_capacity(rows.len()), Tokens::default());
            for row in rows {
                joined.append_option(cell(texts, row).map(|text| tokens.read(text).joined()));
            }
            Ok(chunk([("tokens", column(joined.finish()))]))
        });
        chunks.map(Frame)
    })
}

/// Where each token of `text` starts and ends, in code points.
#[pyfunction]
pub fn token_spans(text: &str) -> Vec<(usize, usize)> {
    let (mut byte, mut point) = (0, 0);
    let mut advance = |to: usize| {
        point += text[std::mem::replace(&mut byte, to)..to].chars().count();
        point
    };
    Tokens::of(text).spans().map(|span| (advance(span.start), advance(span.end))).collect()
}

/// The words of each text, by the dictionaries of scripts that have no spaces.
#[pyfunction]
pub fn dictionary_words(texts: Vec<PyBackedStr>) -> Vec<Vec<String>> {
    texts.iter().map(|text| tokens::dictionary_words(text).into_iter().map(String::from).collect()).collect()
}

/// The diversity of each group of texts: SelfBLEU for each maximum n-gram length in `orders`, or the Jaccard
/// distance if `orders` is empty.
#[pyfunction]
pub fn pairwise(
    py: Python<'_>,
    groups: Vec<Vec<PyBackedStr>>,
    orders: Vec<usize>,
    job: Job,
) -> PyResult<Vec<Vec<f64>>> {
    job.run(py, |control| {
        let measure = |texts: &Vec<PyBackedStr>| match orders[..] {
            [] => jaccard(texts, control).map(|mean| vec![mean]),
            [a] => self_bleu(texts, [a], control).map(Vec::from),
            [a, b, c] => self_bleu(texts, [a, b, c], control).map(Vec::from),
            _ => Err(nludiv_core::Error::Input("give one order or three".into())),
        };
        groups.par_iter().map(measure).collect()
    })
}
