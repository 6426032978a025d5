//! Columns for a terminal.

use plori_review::text::for_terminal;

/// Cells may hold anyone's text, so each is made into one line without control characters.
pub fn print<const COLUMNS: usize>(headings: [&str; COLUMNS], rows: impl IntoIterator<Item = [String; COLUMNS]>) {
    let rows = rows.into_iter().map(|row| row.map(|cell| for_terminal(&cell).replace(['\n', '\t'], " ")));
    let rows: Vec<_> = std::iter::once(headings.map(String::from)).chain(rows).collect();
    let widths: [_; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for row in rows {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        anstream::println!("{}", cells.join("  ").trim_end());
    }
}
