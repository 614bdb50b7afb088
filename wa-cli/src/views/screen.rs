//! The page that views draw on. Text reaches it only as a [`Span`], which is harmless by
//! construction, so no view can pass a sender's escape sequence on.

use std::cell::OnceCell;
use std::env;
use std::io::IsTerminal;
use std::os::fd::AsFd;

use jiff::{Timestamp, ZonedDateTime};
use terminal_size::terminal_size_of;

use super::text::{harmless, width, wrap};

const USUAL_COLUMNS: usize = 80;
/// Wrapped text gets at least this much, however long its lead.
const MIN_TEXT_COLUMNS: usize = 16;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Style {
    #[default]
    Plain,
    Bold,
    Dim,
    Good,
    Warning,
    Bad,
    Command,
    /// What a search found.
    Match,
    /// One of a few colours that tell people apart.
    Person(u8),
    /// Black on white.
    Paper,
}

impl Style {
    pub fn on(self, text: impl AsRef<str>) -> Span {
        Span { text: harmless(text.as_ref()), style: self }
    }

    fn code(self) -> Option<&'static str> {
        const PEOPLE: [&str; 4] = ["1;36", "1;35", "1;33", "1;34"];
        Some(match self {
            Self::Plain => return None,
            Self::Bold => "1",
            Self::Dim => "2",
            Self::Good => "32",
            Self::Warning => "33",
            Self::Bad => "1;31",
            Self::Command => "36",
            Self::Match => "1;4;33",
            Self::Person(number) => PEOPLE[usize::from(number) % PEOPLE.len()],
            Self::Paper => "38;5;16;48;5;231",
        })
    }
}

#[derive(Clone, Default)]
pub struct Span {
    text: String,
    style: Style,
}

impl Span {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn style(&self) -> Style {
        self.style
    }

    pub fn width(&self) -> usize {
        width(&self.text)
    }

    /// Other text in the same style.
    pub fn with(&self, text: impl AsRef<str>) -> Self {
        self.style.on(text)
    }
}

impl<T: AsRef<str>> From<T> for Span {
    fn from(text: T) -> Self {
        Style::Plain.on(text)
    }
}

pub struct Screen {
    text: String,
    columns: usize,
    has_colour: bool,
    rows: Option<Vec<Vec<Span>>>,
    now: OnceCell<ZonedDateTime>,
}

impl Screen {
    pub fn of(stream: impl AsFd + IsTerminal) -> Self {
        // Text that is piped into a pager still ends up on the terminal.
        let size = terminal_size_of(&stream).or_else(|| terminal_size_of(std::io::stderr()));
        let columns = size.map_or(USUAL_COLUMNS, |(width, _)| width.0.into());
        Self {
            text: String::new(),
            columns,
            has_colour: stream.is_terminal() && !refuses_colour(),
            rows: None,
            now: OnceCell::new(),
        }
    }

    #[cfg(test)]
    pub fn fixed(columns: usize, now: ZonedDateTime) -> Self {
        Self { text: String::new(), columns, has_colour: false, rows: None, now: now.into() }
    }

    /// A page that keeps its lines as spans, for the full-screen client to lay out.
    pub fn recording(columns: usize) -> Self {
        let rows = Some(Vec::new());
        Self { text: String::new(), columns, has_colour: false, rows, now: OnceCell::new() }
    }

    pub fn take_rows(&mut self) -> Vec<Vec<Span>> {
        self.rows.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub fn without_colour(self) -> Self {
        Self { has_colour: false, ..self }
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// One line, whatever its length.
    pub fn line(&mut self, spans: impl IntoIterator<Item = impl Into<Span>>) {
        if let Some(rows) = &mut self.rows {
            return rows.push(spans.into_iter().map(Into::into).collect());
        }
        for Span { text, style } in spans.into_iter().map(Into::into) {
            let text = text.replace('\n', " ");
            match style.code().filter(|_| self.has_colour && !text.is_empty()) {
                Some(code) => self.text += &format!("\x1b[{code}m{text}\x1b[0m"),
                None => self.text += &text,
            }
        }
        self.text.push('\n');
    }

    /// An empty line, unless the page is empty or ends with one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Text that is wrapped to the width, after `lead` and then below itself. So a line end in a
    /// message cannot pass for the start of another message.
    pub fn paragraph(&mut self, lead: &[Span], body: impl Into<Span>) {
        let body = body.into();
        let indent: usize = lead.iter().map(Span::width).sum();
        let mut lead = lead.to_vec();
        for line in wrap(&body.text, self.columns.saturating_sub(indent).max(MIN_TEXT_COLUMNS)) {
            self.line(lead.into_iter().chain([body.with(line)]));
            lead = vec![" ".repeat(indent).into()];
        }
    }

    /// Terms in one column and their texts in the next.
    pub fn pairs(&mut self, indent: usize, pairs: &[(Span, Span)]) {
        let widest =
            pairs.iter().map(|(term, _)| term.width()).filter(|&it| it <= self.columns / 2).max();
        let column = widest.unwrap_or_default() + 2;
        for (term, text) in pairs {
            let margin = Span::from(" ".repeat(indent));
            if term.width() < column {
                self.paragraph(
                    &[margin, term.clone(), " ".repeat(column - term.width()).into()],
                    text.clone(),
                );
            } else {
                self.line([margin, term.clone()]);
                self.paragraph(&[" ".repeat(indent + column).into()], text.clone());
            }
        }
    }

    fn now(&self) -> &ZonedDateTime {
        self.now.get_or_init(ZonedDateTime::now)
    }

    pub fn local(&self, time: Timestamp) -> ZonedDateTime {
        time.to_zoned_datetime(self.now().time_zone().clone())
    }

    /// A local time, with as much of its date as today's reader needs.
    pub fn when(&self, time: Timestamp) -> String {
        let time = self.local(time);
        let now = self.now();
        let format = match (time.date() == now.date(), time.year() == now.year()) {
            (true, _) => "%H:%M",
            (false, true) => "%b %d %H:%M",
            (false, false) => "%Y-%m-%d %H:%M",
        };
        formatted(format, &time)
    }

    /// The name of the local day that a time falls on.
    pub fn day(&self, time: Timestamp) -> String {
        let time = self.local(time);
        let today = self.now().date();
        match time.date() {
            date if date == today => "Today".to_owned(),
            date if Some(date) == today.yesterday().ok() => "Yesterday".to_owned(),
            _ => formatted("%A, %-d %B %Y", &time),
        }
    }
}

pub fn refuses_colour() -> bool {
    env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|term| term == "dumb")
}

pub fn formatted(format: &str, time: &ZonedDateTime) -> String {
    jiff::fmt::strtime::format(format, time).unwrap_or_default()
}
