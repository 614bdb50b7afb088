//! Tables that fit the terminal's width.

use super::screen::{Screen, Span, Style};
use super::text::{one_line, truncate, width};

const GAP: usize = 2;
/// A column of names or texts is cut no shorter than this before another column goes.
const MIN_TEXT_COLUMNS: usize = 18;

#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// May be cut short.
    Text,
    /// An id or a time: of no use unless it is whole.
    Whole,
    Number,
}

/// Draws rows under their headings. Columns that hold nothing are left out, and where the width
/// does not suffice, so are the last ones.
pub fn table(screen: &mut Screen, columns: &[(&str, Fit)], rows: &[Vec<Span>]) {
    let widest =
        |at: usize| rows.iter().map(|row| width(&one_line(row[at].text()))).max().unwrap_or(0);
    let filled = (0..columns.len()).map(|at| (at, widest(at))).filter(|&(_, width)| width > 0);
    let mut shown: Vec<_> =
        filled.map(|(at, widest)| (at, widest.max(width(columns[at].0)))).collect();
    let is_text = |at: usize| columns[at].1 == Fit::Text;
    let total = |shown: &[(usize, usize)], cap: usize| {
        let widths =
            shown.iter().map(|&(at, width)| if is_text(at) { width.min(cap) } else { width });
        widths.map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
    };
    while shown.len() > 1 && total(&shown, MIN_TEXT_COLUMNS) > screen.columns() {
        shown.pop();
    }
    let cap = (1..=screen.columns())
        .rev()
        .find(|&cap| total(&shown, cap) <= screen.columns())
        .unwrap_or(1);

    let headings: Vec<_> = columns.iter().map(|(heading, _)| Style::Dim.on(heading)).collect();
    for row in [&headings].into_iter().chain(rows) {
        let mut line = Vec::new();
        let mut owed = 0;
        for &(at, natural) in &shown {
            let room = if is_text(at) { natural.min(cap) } else { natural };
            let cell = row[at].with(truncate(&one_line(row[at].text()), room));
            let spare = room.saturating_sub(cell.width());
            let before = if columns[at].1 == Fit::Number { spare } else { 0 };
            // Padding is written only in front of text, so no line ends in spaces.
            if cell.text().is_empty() {
                owed += room + GAP;
            } else {
                line.extend([" ".repeat(owed + before).into(), cell]);
                owed = spare - before + GAP;
            }
        }
        screen.line(line);
    }
}
