//! CSV and TSV.
//!
//! Utterances hold quotation marks, and many exports do not escape them. General CSV readers then drop
//! the marks or swallow the rows that follow. Here a cell is quoted only if it closes properly, and any
//! other mark is text.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr3};

use super::{Batch, Column, Fault};
use crate::{Control, Result};

/// A quotation mark that is not closed within this many bytes is ordinary text.
const LONGEST_CELL: usize = 1 << 26;

#[inline]
fn trimmed(cell: &str, is_verbatim: bool) -> &str {
    let inner = cell.trim();
    if is_verbatim && !inner.is_empty() { cell } else { inner }
}

/// The byte and the line at which a row starts.
pub type Position = (usize, u32);

/// How a delimited file is laid out.
#[derive(Debug, Default)]
pub struct Layout {
    /// An ASCII character. A line feed stands for a file of one column.
    pub delimiter: u8,
    /// The number of columns.
    pub width: usize,
    /// The header's cells, if there is one.
    pub header: Vec<String>,
    /// The column whose cells keep their outer white space, since spans count from their start.
    pub verbatim: Option<usize>,
}

/// The first `count` rows that are not empty, each with the position after it.
pub fn head(text: &str, delimiter: u8, count: usize) -> Vec<(Vec<String>, Position)> {
    let (mut rows, mut cells) = (Splitter::new(text, delimiter, 0, 1), Vec::new());
    std::iter::from_fn(|| {
        rows.next_row(&mut cells)?;
        Some((cells.iter().map(|cell| cell.to_string()).collect::<Vec<_>>(), (rows.offset, rows.line)))
    })
    .filter(|(cells, _)| cells.iter().any(|cell| !cell.is_empty()))
    .take(count)
    .collect()
}

/// The rows from `start` on. Empty rows are skipped, and so are repeats of the header in concatenated files.
pub fn read<'a, C: Column>(
    text: &'a str,
    layout: &Layout,
    start: Position,
    is_last: bool,
    control: &Control,
) -> Result<Batch<'a, C>> {
    let mut rows =
        Splitter { verbatim: layout.verbatim, ..Splitter::new(text, layout.delimiter, start.0, start.1) };
    let mut batch = Batch { columns: (0..layout.width).map(|_| C::default()).collect(), ..Batch::default() };
    let mut cells = Vec::new();
    loop {
        control.check()?;
        let (offset, line) = (rows.offset, rows.line);
        let Some(mut raw) = rows.next_row(&mut cells).filter(|_| is_last || !rows.ran_out) else {
            return Ok(Batch { rest: &text[offset..], line, ..batch });
        };
        if rows.line > line + 1 && joins_rows(raw, layout) {
            if layout.delimiter != b'\t' {
                let cause = format!(
                    "a quotation mark joins lines {line} to {}, which look like rows of their own; if it is text, double it and put quotes around its cell",
                    rows.line - 1
                );
                batch.faults.push(Fault { line, cause, raw });
                continue;
            }
            // Many programs write TSV with no quoting at all.
            (rows.offset, rows.line) = (offset, line);
            raw = rows.row(&mut cells, false);
        }
        let Some(last) = cells.iter().rposition(|cell| !cell.is_empty()) else { continue };
        if last > 0 && repeats_header(&cells, &layout.header) {
            continue;
        }
        if last >= layout.width {
            let (found, width, delimiter) = (last + 1, layout.width, char::from(layout.delimiter));
            let cause = format!(
                "{found} cells under {width} columns; put quotes around a cell that holds {delimiter:?}"
            );
            batch.faults.push(Fault { line, cause, raw });
            continue;
        }
        for (at, column) in batch.columns.iter_mut().enumerate() {
            column.push(cells.get(at).map(|cell| &**cell).filter(|cell| !cell.is_empty()));
        }
        batch.lines.push(line);
    }
}

fn repeats_header(cells: &[Cow<str>], header: &[String]) -> bool {
    let is_same =
        |(cell, name): (&Cow<str>, &String)| cell.trim_start_matches('\u{feff}').eq_ignore_ascii_case(name);
    cells.len() == header.len() && cells.iter().zip(header).rev().all(is_same)
}

/// Whether a quoted multi-line row is really several complete rows, joined by stray quotation marks.
fn joins_rows(raw: &str, layout: &Layout) -> bool {
    let delimiter = char::from(layout.delimiter);
    let is_whole = |line: &str| line.split(delimiter).count() == layout.width;
    let mut lines = raw.lines().filter(|line| !line.trim().is_empty());
    if delimiter == '\t' {
        return [lines.next(), lines.next_back()].into_iter().all(|line| line.is_some_and(is_whole));
    }
    // Prose has commas too, but with white space after them.
    let is_prose = |line: &str| {
        line.split(delimiter).skip(1).any(|cell| cell.starts_with(' ')) || line.ends_with(delimiter)
    };
    layout.width > 1 && lines.all(|line| is_whole(line) && !is_prose(line))
}

/// Splits a text into rows, one after the other.
#[derive(Clone, Debug)]
struct Splitter<'a> {
    text: &'a str,
    delimiter: u8,
    /// The byte at which the next row starts.
    offset: usize,
    /// The line on which the next row starts.
    line: u32,
    /// Whether a row has met the end of the text, so that more text could change it.
    ran_out: bool,
    verbatim: Option<usize>,
}

impl<'a> Splitter<'a> {
    /// A splitter whose next row starts at byte `offset`, which is on `line`. The delimiter is ASCII.
    fn new(text: &'a str, delimiter: u8, offset: usize, line: u32) -> Self {
        Self { text, delimiter, offset, line, ran_out: false, verbatim: None }
    }

    /// Fills `cells` with the next row, trimmed, and returns the row as it stands in the file.
    fn next_row(&mut self, cells: &mut Vec<Cow<'a, str>>) -> Option<&'a str> {
        (self.offset < self.text.len()).then(|| self.row(cells, true))
    }

    fn row(&mut self, cells: &mut Vec<Cow<'a, str>>, quoting: bool) -> &'a str {
        let (start, line) = (self.offset, self.line);
        self.split(cells, quoting);
        // A TSV row with a quotation mark in an unquoted cell comes from a writer that never quotes, so split
        // it again without quoting.
        if self.delimiter == b'\t' && self.has_bare_mark(start, cells) {
            (self.offset, self.line) = (start, line);
            self.split(cells, false);
        }
        let raw = &self.text[start..self.offset];
        let rest = &self.text.as_bytes()[self.offset..];
        self.ran_out |= matches!(rest, [] | [b'\r']);
        self.offset += if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) };
        self.line += 1;
        raw
    }

    fn has_bare_mark(&self, start: usize, cells: &[Cow<'a, str>]) -> bool {
        // A quoted cell with a quotation mark inside was unescaped, which made it `Owned`. So a `Borrowed`
        // cell with a mark was not quoted.
        self.text[start..self.offset].contains('"')
            && cells.iter().any(|cell| matches!(cell, Cow::Borrowed(text) if text.contains('"')))
    }

    fn split(&mut self, cells: &mut Vec<Cow<'a, str>>, quoting: bool) {
        let bytes = self.text.as_bytes();
        cells.clear();
        loop {
            let is_verbatim = self.verbatim == Some(cells.len());
            let cell = if quoting { self.quoted_cell(is_verbatim) } else { None };
            cells.push(cell.unwrap_or_else(|| {
                let rest = &self.text[self.offset..];
                let length = memchr3(self.delimiter, b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
                self.offset += length;
                trimmed(&rest[..length], is_verbatim).into()
            }));
            if bytes.get(self.offset) != Some(&self.delimiter) || self.delimiter == b'\n' {
                return;
            }
            self.offset += 1;
        }
    }

    fn quoted_cell(&mut self, is_verbatim: bool) -> Option<Cow<'a, str>> {
        let body = self.text[self.offset..].trim_start_matches(' ').strip_prefix('"')?;
        let (mut end, mut escaped) = (0, false);
        loop {
            let Some(length) = memchr(b'"', &body.as_bytes()[end..]) else {
                self.ran_out |= body.len() < LONGEST_CELL;
                return None;
            };
            end += length;
            if body.as_bytes().get(end + 1) != Some(&b'"') {
                break;
            }
            (end, escaped) = (end + 2, true);
        }
        let rest = body[end + 1..].trim_start_matches(' ');
        if end >= LONGEST_CELL
            || rest.bytes().next().is_some_and(|next| ![self.delimiter, b'\n', b'\r'].contains(&next))
        {
            return None;
        }
        self.offset = self.text.len() - rest.len();
        self.line += memchr_iter(b'\n', &body.as_bytes()[..end]).count() as u32;
        let cell = trimmed(&body[..end], is_verbatim);
        Some(if escaped { cell.replace("\"\"", "\"").into() } else { cell.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn rows(text: &str, delimiter: u8) -> Vec<(u32, Vec<String>)> {
        let (mut reader, mut cells, mut rows) =
            (Splitter::new(text, delimiter, 0, 1), Vec::new(), Vec::new());
        loop {
            let line = reader.line;
            if reader.next_row(&mut cells).is_none() {
                return rows;
            }
            rows.push((line, cells.iter().map(|cell| cell.to_string()).collect()));
        }
    }

    #[test]
    fn a_quoted_cell_holds_delimiters_marks_and_lines() {
        let read = rows("a, \"b,\"\"c\"\"\nd\" ,e\r\nf", b',');
        assert_eq!(read, [(1, vec!["a".into(), "b,\"c\"\nd".into(), "e".into()]), (3, vec!["f".into()])]);
    }

    #[test]
    fn a_mark_that_closes_no_cell_is_text_and_swallows_no_row() {
        let read = rows("\"open,x\n\"hi\" she said,y\n", b',');
        assert_eq!(read[0].1, ["\"open", "x"]);
        assert_eq!(read[1].1, ["\"hi\" she said", "y"]);
        assert_eq!(rows("\"hi\"\t[IN:SAY \" hi \" ]", b'\t')[0].1[0], "\"hi\"");
    }

    #[test]
    fn a_batch_passes_over_headers_reports_wide_rows_and_keeps_an_unfinished_one() {
        let layout =
            Layout { delimiter: b',', width: 2, header: vec!["x".into(), "y".into()], verbatim: None };
        let text = "a,\n\nx,y\n1,2,3\nb,c\nd,";
        let batch: Batch<Vec<_>> = read(text, &layout, (0, 2), false, &Control::default()).unwrap();
        assert_eq!(batch.columns, [[Some("a".into()), Some("b".into())], [None, Some("c".into())]]);
        assert_eq!((batch.lines, batch.rest, batch.line), (vec![2, 6], "d,", 7));
        assert_eq!((batch.faults[0].line, batch.faults[0].raw), (5, "1,2,3"));
    }

    #[test]
    fn stray_marks_on_two_rows_join_none() {
        let read = |text, delimiter| {
            let layout = Layout { delimiter, width: 2, ..Layout::default() };
            let batch: Batch<Vec<_>> = read(text, &layout, (0, 1), true, &Control::default()).unwrap();
            (batch.lines, batch.faults.len())
        };
        assert_eq!(read("\"a\tx\nb\ty\n12\"\tz\n", b'\t'), (vec![1, 2, 3], 0));
        assert_eq!(read("\"a\nb\"\tz\nc\t\"d\ne\"\n", b'\t'), (vec![1, 3], 0));
        assert_eq!(read("\"a,x\nb,y\n12\",z\n", b','), (vec![], 1));
        assert_eq!(read("\"well, yes\nplease\",z\n", b','), (vec![1], 0));
    }

    proptest! {
        #[test]
        fn every_line_of_any_text_is_read_once(text in "[a\",\t\n é]{0,40}", tabs: bool) {
            let mut reader = Splitter::new(&text, if tabs { b'\t' } else { b',' }, 0, 1);
            let raw: Vec<_> = std::iter::from_fn(|| reader.next_row(&mut Vec::new())).collect();
            prop_assert_eq!(raw.join("\n"), text.strip_suffix('\n').unwrap_or(&text));
        }
    }
}
