//! Text in aligned columns.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::text::printable;

const GAP: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

/// Every cell passes through `printable`. A column with no text takes no room.
#[derive(Debug)]
pub struct Table {
    columns: Vec<Align>,
    indent: usize,
    rows: Vec<Row>,
}

#[derive(Debug)]
struct Row {
    cells: Vec<String>,
    tail: String,
}

impl Table {
    pub fn new(columns: &[Align]) -> Self {
        Self { columns: columns.to_vec(), indent: 0, rows: Vec::new() }
    }

    pub fn indented(self, indent: usize) -> Self {
        Self { indent, ..self }
    }

    /// A row, or the headings. It may have fewer cells than there are columns.
    pub fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.row_with_tail(cells, "");
    }

    /// A row that ends in free text, such as a reason, which widens no column.
    pub fn row_with_tail<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>, tail: &str) {
        let cells = cells.into_iter().map(|cell| printable(cell.as_ref())).collect();
        self.rows.push(Row { cells, tail: printable(tail) });
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let widest = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.cells.get(column));
            cells.map(|cell| cell.width()).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..self.columns.len()).map(widest).collect();
        for row in &self.rows {
            let mut line = " ".repeat(self.indent);
            let cells = row.cells.iter().zip(&self.columns).zip(&widths);
            for ((cell, align), width) in cells.filter(|(_, width)| **width > 0) {
                let (before, after) = match align {
                    Align::Left => (0, width - cell.width() + GAP),
                    Align::Right => (width - cell.width(), GAP),
                };
                line.extend([&" ".repeat(before), cell, &" ".repeat(after)].map(String::as_str));
            }
            line += &row.tail;
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_width_on_screen() {
        let mut table = Table::new(&[Align::Left, Align::Left, Align::Right]).indented(1);
        table.row(["漢字", "", "7"]);
        table.row(["a\x1bb", "", "1,000"]);
        table.row_with_tail(["c"], "a reason that is long");
        let mut out = Vec::new();
        table.write(&mut out).unwrap();
        let expected = " 漢字      7\n a?b   1,000\n c     a reason that is long\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
