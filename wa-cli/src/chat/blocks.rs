//! Lays out what a conversation shows: messages, those on their way, and those in the outbox.

use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use wa_proto::Named;
use wa_proto::v1::{Message, MessageKind, OutboxMessage, Outcome};

use super::markup;
use super::pictures::Pictures;
use super::sending::{Attempt, State};
use super::typed::Purpose;
use crate::views::messages::{MARGIN, extras};
use crate::views::phrases::{contents, marks, quote};
use crate::views::{self, Screen, formatted, one_line, truncate};

/// Only the terminal's own colours, which its theme keeps readable.
const PEOPLE: [Color; 3] = [Color::Cyan, Color::Magenta, Color::Blue];

#[derive(Clone, PartialEq)]
pub enum Key {
    Message(String),
    /// By its operation id, as the next.
    Attempt(String),
    Outbox(String),
}

pub struct Block {
    pub key: Key,
    pub lines: Vec<Line<'static>>,
    /// The line at which its picture starts, or would.
    pub picture: Option<usize>,
}

impl Block {
    pub fn height(&self) -> isize {
        self.lines.len().cast_signed()
    }
}

pub fn of_messages(messages: &[Message], columns: usize, pictures: &Pictures) -> Vec<Block> {
    let mut screen = Screen::recording(columns);
    let mut last_day = String::new();
    let mut blocks = Vec::new();
    for message in messages {
        let time = message.timestamp.unwrap_or_default().timestamp();
        let day = screen.day(time);
        let mut lines = Vec::new();
        if day != last_day {
            lines.push(Line::from(format!("{:─^columns$}", format!(" {day} ")).dim()));
            last_day = day;
        }
        let sender = if message.outgoing {
            "You".green().bold()
        } else {
            let number = message.sender_id.bytes().fold(0, u8::wrapping_add);
            let name = truncate(&one_line(&message.sender_name), columns / 2);
            name.fg(PEOPLE[usize::from(number) % PEOPLE.len()]).bold()
        };
        lines.push(Line::from(vec![
            formatted("%H:%M  ", &screen.local(time)).dim(),
            sender,
            marks(message).dim(),
        ]));
        let room = room(columns);
        lines.extend(quote(message).map(|it| indented([truncate(&one_line(&it), room).dim()])));
        let has_picture = matches!(message.kind(), MessageKind::Image | MessageKind::Sticker);
        let picture = (has_picture && !message.attachments.is_empty()).then_some(lines.len());
        lines.extend(vec![Line::default(); pictures.height(&message.id).into()]);
        for content in contents(message) {
            screen.paragraph(&[MARGIN.into()], views::Style::Dim.on(content));
        }
        lines.extend(recorded(&mut screen));
        if message.poll.is_none() {
            lines.extend(text(message.shown_text().unwrap_or_default(), columns));
        }
        extras(&mut screen, message);
        lines.extend(recorded(&mut screen));
        blocks.push(Block { key: Key::Message(message.id.clone()), lines, picture });
    }
    blocks
}

pub fn of_attempt(attempt: &Attempt, columns: usize) -> Block {
    let (mark, why) = match &attempt.state {
        State::Pending | State::UnderWay => ("… sending".dim(), ""),
        State::Sent { .. } => ("✓".dim(), ""),
        State::Unknown => (
            "? unknown".magenta().bold(),
            "It may have arrived. Trying again cannot send it twice.",
        ),
        State::Refused(why) => ("✗ not sent".red().bold(), why.as_str()),
    };
    let what =
        if matches!(attempt.typed.purpose, Purpose::Edit { .. }) { " · edit · " } else { " · " };
    let mut lines = vec![indented(["You".green().bold(), what.dim(), mark])];
    let names = attempt.typed.files.iter().filter_map(|file| file.file_name());
    lines.extend(
        names.map(|name| indented([format!("[{}]", one_line(&name.to_string_lossy())).dim()])),
    );
    lines.extend(text(&attempt.typed.text, columns));
    lines.extend(remark(why, columns));
    Block { key: Key::Attempt(attempt.id().to_owned()), lines, picture: None }
}

pub fn of_outbox(entry: &OutboxMessage, columns: usize) -> Block {
    let screen = Screen::recording(columns);
    let mark = match (entry.state(), entry.send_at) {
        (Outcome::Draft, _) => "✎ draft, waits for your yes".magenta().bold(),
        (Outcome::Queued, Some(at)) => {
            format!("◷ in the outbox, for {}", screen.when(at.timestamp())).blue()
        }
        (Outcome::Queued, None) => "◷ in the outbox".blue(),
        (Outcome::OutcomeUnknown, _) => "? unknown, from the outbox".magenta().bold(),
        (state, _) => format!("✗ not sent: {}", state.name()).red().bold(),
    };
    let author = entry
        .grant
        .as_deref()
        .map_or("You".to_owned(), |grant| format!("Grant {}", one_line(grant)));
    let mut lines = vec![indented([author.green().bold(), " · ".dim(), mark])];
    let reply =
        entry.reply_to_id.iter().map(|id| format!("a reply to {}", views::phrases::short_id(id)));
    let files = entry.filename.iter().chain(&entry.more_filenames).cloned();
    let place = entry.location.iter().map(|place| format!("location {place}"));
    let cards = entry.contacts.iter().map(|number| format!("contact {number}"));
    for content in reply.chain(files).chain(place).chain(cards) {
        lines.extend(remark(&format!("[{content}]"), columns));
    }
    lines.extend(text(entry.text(), columns));
    lines.extend(remark(entry.reason(), columns));
    Block { key: Key::Outbox(entry.operation_id.clone()), lines, picture: None }
}

fn room(columns: usize) -> usize {
    columns.saturating_sub(MARGIN.len()).max(2)
}

/// Below the margin, so that no text can pass for the start of another message.
fn indented(spans: impl IntoIterator<Item = Span<'static>>) -> Line<'static> {
    [Span::raw(MARGIN)].into_iter().chain(spans).collect()
}

fn text(text: &str, columns: usize) -> Vec<Line<'static>> {
    if text.is_empty() {
        return Vec::new();
    }
    markup::lines(text, room(columns)).into_iter().map(indented).collect()
}

fn remark(remark: &str, columns: usize) -> Vec<Line<'static>> {
    let lines = views::wrap(&views::harmless(remark), room(columns)).into_iter();
    lines.filter(|line| !line.is_empty()).map(|line| indented([line.dim()])).collect()
}

fn recorded(screen: &mut Screen) -> Vec<Line<'static>> {
    let span = |span: &views::Span| {
        let style = match span.style() {
            views::Style::Plain => Style::new(),
            views::Style::Good => Style::new().green(),
            _ => Style::new().dim(),
        };
        Span::styled(one_line(span.text()), style)
    };
    screen.take_rows().iter().map(|row| row.iter().map(span).collect()).collect()
}
