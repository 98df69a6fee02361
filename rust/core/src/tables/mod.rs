//! Splitting files into cells, with the line that each row starts on.
//!
//! A bad row never stops these readers: they report it and go on, so that the caller can skip it.

pub mod delimited;
pub mod json;
pub mod paths;
pub mod workbook;

/// A row that could not be read.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault<'a> {
    /// The line that the row starts on, from 1.
    pub line: u32,
    /// What is wrong, in words for the user.
    pub cause: String,
    /// The row as it stands in the file.
    pub raw: &'a str,
}

/// Where a reader puts the cells of one column.
pub trait Column: Default {
    /// Adds a cell. `None` is an empty one.
    fn push(&mut self, cell: Option<&str>);
    /// The number of cells so far.
    fn height(&self) -> usize;
    /// Adds empty cells up to a height.
    fn pad(&mut self, height: usize) {
        (self.height()..height).for_each(|_| self.push(None));
    }
}

impl Column for Vec<Option<String>> {
    fn push(&mut self, cell: Option<&str>) {
        Vec::push(self, cell.map(str::to_owned));
    }

    fn height(&self) -> usize {
        self.len()
    }
}

/// The rows read from a piece of a file. A last row that more text could still change is left in `rest`.
#[derive(Debug, Default)]
pub struct Batch<'a, C> {
    /// The line of each row.
    pub lines: Vec<u32>,
    /// The cells, each column as long as `lines`.
    pub columns: Vec<C>,
    /// The rows that could not be read.
    pub faults: Vec<Fault<'a>>,
    /// The unread end of the text, to be read again together with the next piece.
    pub rest: &'a str,
    /// The line on which `rest` starts.
    pub line: u32,
}
