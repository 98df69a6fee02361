//! Excel workbooks, as columns of text. calamine parses them, and ssfmt applies their number formats.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use ssfmt::{DateSystem, FormatOptions};

use super::Column;
use crate::{Control, Error, Result};

/// The most cells in a worksheet, counted as its non-empty rows times its non-empty columns.
const MOST_CELLS: usize = 100_000_000;
/// Excel keeps 15 digits of a number.
const ROUNDED_FROM: f64 = 1e15;

/// Why a cell may not hold what was meant. Whether that matters depends on its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// Such as `#N/A`.
    Error,
    /// A formula that was saved without its result.
    Formula,
    /// A formula with the result 0, which some programs write when they have not computed the formula.
    Zero,
    /// A number with more digits than Excel keeps.
    Rounded,
}

/// The rows and columns of a worksheet that hold something. Both count from 0.
#[derive(Debug, Default)]
pub struct Worksheet<C> {
    /// For each position in the `columns`, the worksheet row that it came from.
    pub rows: Vec<u32>,
    /// The cells, by column.
    pub columns: BTreeMap<u32, C>,
    /// The columns that have a number, a date or a truth value.
    pub typed: BTreeSet<u32>,
    /// The column and the row of each flawed cell.
    pub flaws: Vec<(u32, u32, Flaw)>,
    /// Cells that are merged down one column: that column, and the first and last rows.
    pub merged: Vec<(u32, u32, u32)>,
}

impl<C: Column> Worksheet<C> {
    fn push(&mut self, (row, column): (u32, u32), text: &str) -> Result<()> {
        if self.rows.last() != Some(&row) {
            self.rows.push(row);
        }
        if self.rows.len() * self.columns.len() > MOST_CELLS {
            return Err(Error::Input("a worksheet spans more than 100,000,000 cells; save it as CSV".into()));
        }
        let cells = self.columns.entry(column).or_default();
        if cells.height() < self.rows.len() {
            cells.pad(self.rows.len() - 1);
            cells.push(Some(text));
        }
        Ok(())
    }

    fn padded(mut self) -> Self {
        self.columns.values_mut().for_each(|cells| cells.pad(self.rows.len()));
        self
    }
}

/// An open xlsx file.
pub struct Workbook(Xlsx<Cursor<Vec<u8>>>);

fn unreadable(error: XlsxError) -> Error {
    Error::Input(format!("not a readable xlsx file: {error}"))
}

impl Workbook {
    /// Opens the bytes of a file.
    pub fn new(data: Vec<u8>) -> Result<Self> {
        Xlsx::new(Cursor::new(data)).map(Self).map_err(unreadable)
    }

    /// Each worksheet's title, and whether it is visible.
    pub fn titles(&self) -> Vec<(String, bool)> {
        let worksheets = self.0.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        worksheets.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).collect()
    }

    /// The values of a worksheet: numbers in full, and dates as `2024-01-31 14:05:00`.
    pub fn values<C: Column>(&mut self, title: &str, control: &Control) -> Result<Worksheet<C>> {
        let mut sheet = Worksheet::<C>::default();
        let mut reader = self.0.worksheet_cells_reader(title).map_err(unreadable)?;
        let mut filled = 0;
        while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(unreadable)? {
            control.check()?;
            let ((row, column), is_formula) = (cell.pos, cell.formula.is_some());
            let flaw = match cell.value {
                DataRef::Error(_) => Some(Flaw::Error),
                DataRef::Empty if is_formula => Some(Flaw::Formula),
                DataRef::Float(0.0) if is_formula => Some(Flaw::Zero),
                DataRef::Float(number) if number.abs() >= ROUNDED_FROM => Some(Flaw::Rounded),
                _ => None,
            };
            sheet.flaws.extend(flaw.map(|flaw| (column, row, flaw)));
            if matches!(cell.value, DataRef::Float(_) | DataRef::DateTime(_) | DataRef::Bool(_)) {
                sheet.typed.insert(column);
            }
            let text = if flaw == Some(Flaw::Formula) { "=".into() } else { spelled(&cell.value) };
            if !text.is_empty() {
                sheet.push(cell.pos, &text)?;
                filled += 1;
            }
        }
        drop(reader);
        // Finding merged cells takes a second pass, and a worksheet with no empty cell has none that matter.
        if filled < sheet.rows.len() * sheet.columns.len() {
            let ranges = self.0.merge_cells_by_sheet_name(title).map_err(unreadable)?;
            let down = ranges.iter().filter(|range| range.start.1 == range.end.1);
            sheet.merged = down.map(|range| (range.start.1, range.start.0, range.end.0)).collect();
        }
        Ok(sheet.padded())
    }

    /// The numbers, dates and truth values of some columns, as the worksheet shows them: `50%`, `007`,
    /// `7:30`.
    pub fn shown<C: Column>(
        &mut self,
        title: &str,
        columns: &[u32],
        control: &Control,
    ) -> Result<Worksheet<C>> {
        let date_system = if self.0.has_1904_epoch() { DateSystem::Date1904 } else { DateSystem::Date1900 };
        let options = FormatOptions { date_system, ..FormatOptions::default() };
        let mut sheet = Worksheet::<C>::default();
        let mut reader = self.0.worksheet_cells_reader(title).map_err(unreadable)?;
        while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(unreadable)? {
            control.check()?;
            let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
            let code =
                format.map(|format| &*format.format_code).filter(|code| !["General", "@"].contains(code));
            let formatted = |number| ssfmt::format(number, code?, &options).ok();
            let text = match cell.get_value() {
                _ if !columns.contains(&cell.get_position().1) => None,
                DataRef::Float(number) => formatted(*number),
                DataRef::DateTime(time) => formatted(time.as_f64()),
                DataRef::Bool(truth) => Some(truth.to_string().to_uppercase()),
                _ => None,
            };
            text.map(|text| sheet.push(cell.get_position(), &text)).transpose()?;
        }
        Ok(sheet.padded())
    }
}

fn spelled<'a>(value: &'a DataRef) -> Cow<'a, str> {
    match value {
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.into(),
        DataRef::Int(number) => number.to_string().into(),
        // Rounding away the 17th digit turns 0.30000000000000004 back into 0.3.
        DataRef::Float(number) if number.fract() != 0.0 => {
            format!("{number:.15e}").parse().unwrap_or(*number).to_string().into()
        }
        DataRef::Float(number) => number.to_string().into(),
        DataRef::Bool(truth) => truth.to_string().into(),
        DataRef::DateTime(time) => timestamp(time).into(),
        DataRef::Error(error) => error.to_string().into(),
        DataRef::Empty => "".into(),
    }
}

/// Formats a date and time. A time with no date gets the first day of the workbook's calendar.
fn timestamp(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let fraction = if milli > 0 { format!(".{milli:03}") } else { String::new() };
    format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rows_and_columns_that_hold_something_are_laid_out() {
        let mut sheet = Worksheet::<Vec<_>>::default();
        sheet.push((0, 2), "a").and(sheet.push((1_000_000, 16_000), "b")).unwrap();
        let sheet = sheet.padded();
        assert_eq!(sheet.rows, [0, 1_000_000]);
        assert_eq!(sheet.columns[&2], [Some("a".into()), None]);
        assert_eq!(sheet.columns[&16_000], [None, Some("b".into())]);
    }

    #[test]
    fn numbers_lose_the_noise_of_floating_point() {
        let spell = |number| spelled(&DataRef::Float(number)).into_owned();
        assert_eq!([0.1 + 0.2, 12.0, 1e-7].map(spell), ["0.3", "12", "0.0000001"]);
    }
}
