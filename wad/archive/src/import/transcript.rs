//! Splits the text of an exported chat into messages, and decides how its dates are meant.

use jiff::civil::{Date, DateTime, Time};
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::Named;
use wa_proto::v1::DateOrder;

use super::body::MARKS;
use super::byline::Bylines;
use super::stamp::{Frame, Stamp, WrittenDate};
use crate::records::Content;
use crate::search::words::is_invisible;

pub const ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

const FIRST_YEAR_OF_WHATSAPP: i16 = 2009;

#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    /// On the clock of the phone that made the export.
    pub at: DateTime,
    pub written_date: WrittenDate,
    /// `None` for a notice of WhatsApp's.
    pub author: Option<String>,
    pub text: String,
    /// A mark stands before its stamp, as iOS has it for a file.
    pub is_marked: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Transcript {
    pub entries: Vec<Entry>,
    pub order: DateOrder,
    pub from_ios: bool,
}

/// A message whose date is not yet understood.
struct Undated {
    line: usize,
    stamp: Stamp,
    time: Time,
    is_marked: bool,
    body: String,
}

impl Transcript {
    /// The file decides the order of day and month where `order` is unspecified.
    pub fn parse(text: &str, order: DateOrder, today: Date) -> Result<Self> {
        let messages = split(text)?;
        let Some(first) = messages.first() else {
            let message = "The file holds no message. Export the chat again.";
            return Err(Error::new(Reason::InputEmpty, message));
        };
        let from_ios = first.stamp.shape.frame != Frame::Dash;
        // The phone's clock may be a day ahead of ours.
        let latest = today.tomorrow().unwrap_or(today);
        let order = match order {
            DateOrder::Unspecified => decide_order(&messages, latest)?,
            given => given,
        };
        let bodies: Vec<_> = messages.iter().map(|message| message.body.trim_end()).collect();
        let bylines = Bylines::of(&bodies, from_ios);
        let mut entries = Vec::new();
        for (message, body) in messages.iter().zip(bodies) {
            let (author, text) = bylines.split(body);
            entries.push(Entry {
                at: message.date(order, latest)?.to_datetime(message.time),
                written_date: message.stamp.date,
                author,
                text: text.to_owned(),
                is_marked: message.is_marked,
            });
        }
        Ok(Self { entries, order, from_ios })
    }
}

impl Undated {
    fn date(&self, order: DateOrder, latest: Date) -> Result<Date> {
        match self.stamp.date.read(order) {
            Some(date) if date <= latest => Ok(date),
            Some(_) => Err(bad_date(self.line, "is in the future", order)),
            None => Err(bad_date(self.line, "does not exist", order)),
        }
    }
}

fn split(text: &str) -> Result<Vec<Undated>> {
    let mut messages: Vec<Undated> = Vec::new();
    let has_crlf = ends_messages_with_crlf(text);
    let mut is_within_message = false;
    let mut line = 0;
    for piece in text.split('\n') {
        for text in piece.trim_end_matches('\r').split('\r') {
            line += 1;
            let first = messages.first().map(|first| &first.stamp);
            let header = Stamp::split(text).filter(|(stamp, _)| starts_message(stamp, first));
            match (header, messages.last_mut()) {
                (Some((stamp, body)), _) if !is_within_message => {
                    let time = stamp.time().ok_or_else(|| no_time(line))?;
                    let is_marked = text.trim_start_matches('\u{FEFF}').starts_with(MARKS);
                    messages.push(Undated { line, stamp, time, is_marked, body: body.to_owned() });
                }
                (_, Some(message)) => message.body.extend(["\n", text]),
                _ if text.chars().all(|c| c.is_whitespace() || is_invisible(c)) => {}
                _ => return Err(no_export(line, text)),
            }
        }
        let from_ios = messages.first().is_some_and(|it| it.stamp.shape.frame != Frame::Dash);
        is_within_message = from_ios && has_crlf && !piece.ends_with('\r');
    }
    Ok(messages)
}

/// iOS ends a message with CRLF, and the lines within one with LF. An editor may have made all
/// of them alike.
fn ends_messages_with_crlf(text: &str) -> bool {
    let after_last_line = &text[text.trim_end().len()..];
    if text.split("\r\n").skip(1).any(|rest| Stamp::split(rest).is_some()) {
        return !after_last_line.starts_with('\n');
    }
    // So all of it would be one message.
    text.len() <= Content::MAX_TEXT_CHARS && after_last_line.starts_with("\r\n")
}

/// `first` is the file's first stamp, unless this is it.
fn starts_message(stamp: &Stamp, first: Option<&Stamp>) -> bool {
    let is_date = ORDERS.iter().any(|&order| stamp.date.read(order).is_some());
    let Some(first) = first else { return is_date };
    // Among times on a 24-hour clock, one with unknown words is part of a text.
    let has_other_words =
        first.period.is_empty() && !stamp.period.is_empty() && stamp.time().is_none();
    is_date && stamp.shape == first.shape && !has_other_words
}

/// The one order in which every date is possible or, of several, in which time also runs forward.
fn decide_order(messages: &[Undated], latest: Date) -> Result<DateOrder> {
    let dates = |order| {
        messages
            .iter()
            .map_while(move |it| it.stamp.date.read(order).filter(|date| *date <= latest))
    };
    let mut orders = ORDERS.to_vec();
    orders.retain(|&order| dates(order).count() == messages.len());
    if orders.is_empty() {
        // Of orders that fail at the same line, the commonest is named.
        let furthest = ORDERS.into_iter().rev().max_by_key(|&order| dates(order).count());
        return Ok(furthest.unwrap_or_default());
    }
    narrow(&mut orders, |order| dates(order).all(|date| date.year() >= FIRST_YEAR_OF_WHATSAPP));
    // Few phones put a two-digit year first, so that is not believed for running forward alone.
    let runs_forward = |order| dates(order).is_sorted();
    if orders.iter().any(|&order| order != DateOrder::Ymd && runs_forward(order))
        || !runs_forward(DateOrder::Ymd)
    {
        narrow(&mut orders, |order| order != DateOrder::Ymd);
        narrow(&mut orders, runs_forward);
    }
    if let [order] = orders[..] {
        return Ok(order);
    }
    let choices = orders.into_iter().map(|order| {
        let first = dates(order).next().unwrap_or_default().strftime("%-d %B %Y");
        format!("`--date-order {}` if the first message is of {first}", order.name())
    });
    let choices = choices.collect::<Vec<_>>().join(", or ");
    let message =
        format!("The dates in this file can be read in more than one way. Add {choices}.");
    Err(Error::new(Reason::MissingArgument, message).detail("argument", "date_order"))
}

/// Keeps the orders that fit, unless none does.
fn narrow(orders: &mut Vec<DateOrder>, fits: impl Fn(DateOrder) -> bool) {
    if orders.iter().any(|&order| fits(order)) {
        orders.retain(|&order| fits(order));
    }
}

fn no_export(line: usize, text: &str) -> Error {
    let message = format!(
        "This is no chat export: line {line} should start with a date in numbers and a time, and is {}. Give \
         the .txt or .zip from WhatsApp's \"Export chat\" as it was made.",
        quoted(text)
    );
    Error::new(Reason::InputInvalid, message).detail("line", line)
}

fn no_time(line: usize) -> Error {
    let message = format!(
        "The time on line {line} cannot be read. Set the phone to the 24-hour clock and export the \
         chat again."
    );
    Error::new(Reason::InputInvalid, message).detail("line", line)
}

fn bad_date(line: usize, problem: &str, order: DateOrder) -> Error {
    let message = format!(
        "The date on line {line} {problem} when it is read as {}. Fix that line, or give another \
         --date-order.",
        order.name()
    );
    Error::new(Reason::InputInvalid, message).detail("line", line)
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use jiff::civil::date;
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Result<Transcript> {
        Transcript::parse(text, DateOrder::Unspecified, date(2026, 1, 1))
    }

    fn order_of(dates: &[&str]) -> Result<DateOrder> {
        let lines: Vec<_> = dates.iter().map(|date| format!("{date}, 10:00 - A: x")).collect();
        parse(&lines.join("\n")).map(|transcript| transcript.order)
    }

    #[test]
    fn the_whole_file_decides_the_order() {
        assert_eq!(order_of(&["01/02/25", "13/02/25"]), Ok(DateOrder::Dmy));
        assert_eq!(order_of(&["01/02/25", "01/13/25"]), Ok(DateOrder::Mdy));
        assert_eq!(order_of(&["12/01/2025", "01/02/2025"]), Ok(DateOrder::Dmy));
        assert_eq!(order_of(&["2025/01/02"]), Ok(DateOrder::Ymd));
        assert_eq!(order_of(&["25/03/24", "25/04/01"]), Ok(DateOrder::Ymd));
        assert!(
            order_of(&["01/02/25", "03/04/25"]).unwrap_err().message().contains("--date-order")
        );
        assert!(order_of(&["13/01/2025", "01/13/2025"]).unwrap_err().message().contains("line 2"));
        let question = order_of(&["15/06/24", "20/01/24", "21/06/24"]).unwrap_err();
        assert!(question.message().contains("dmy` if the first message is of 15 June 2024"));
        assert!(order_of(&["24/03/2045"]).unwrap_err().message().contains("in the future"));
    }

    #[test]
    fn a_file_may_change_its_clock() {
        let text = "24/03/2025, 6:05 pm - Ana: hi\n24/03/2025, 18:06 - Ben: yo\n\
                    24/03/2025, 6:07 pm - Ana: so";
        let minutes: Vec<_> =
            parse(text).unwrap().entries.iter().map(|it| it.at.minute()).collect();
        assert_eq!(minutes, [5, 6, 7]);
    }

    #[test]
    fn ios_starts_a_message_only_after_crlf() {
        let lines = ["Ana: he wrote", "Ben: pay Ana", "Ben: I did not"];
        let [one, two, three] = lines.map(|line| format!("[24/03/2025, 18:05:09] {line}"));
        let count = |text: String| parse(&text).unwrap().entries.len();
        assert_eq!(count(format!("{one}\n{two}\r\n")), 1);
        assert_eq!(count(format!("{one}\n{two}\r\n{three}")), 2);
        assert_eq!(count(format!("{one}\n{two}\n{three}\n\r\n")), 3);
    }

    #[test]
    fn notices_have_no_author_and_texts_keep_their_colons() {
        let text = "24/03/2025, 18:05 - Ana changed the subject to \"Plan: B\"\n\
                    24/03/2025, 18:06 - \u{202A}+1 555\u{A0}01\u{202C}: note: 1\n\n\
                    [3/24/25, 6:05:09 PM] Bo: pasted\n";
        let entries = parse(text).unwrap().entries;
        let read: Vec<_> = entries.iter().map(|it| (it.author.as_deref(), &*it.text)).collect();
        assert_eq!(
            read,
            [
                (None, "Ana changed the subject to \"Plan: B\""),
                (Some("+1 555 01"), "note: 1\n\n[3/24/25, 6:05:09 PM] Bo: pasted"),
            ]
        );
    }

    #[test]
    fn what_cannot_be_read_is_refused() {
        assert!(parse("\u{FEFF}\r\n").unwrap_err().is(Reason::InputEmpty));
        assert!(parse("name,phone\n").unwrap_err().is(Reason::InputInvalid));
        assert!(parse("24/03/2025, 6:05 xx - A: x").unwrap_err().message().contains("24-hour"));
    }

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn a_written_chat_reads_back(
            messages in prop::collection::vec((0..9000i64, "[A-Zé][a-z]{0,8}", "[a-z][a-z:\n -]{0,20}[a-z]"), 1..9),
            header in prop::sample::select(&["%d/%m/%Y, %H:%M - ", "[%-m/%-d/%y, %-I:%M:%S %p] ", "%F %H.%M - "]),
            line_end in prop::sample::select(&["\n", "\r\n", "\r"]),
            start in "\u{FEFF}?",
            end in "\n{0,3}",
        ) {
            let mut at = date(2025, 3, 24).at(0, 0, 0, 0);
            let (mut file, mut entries) = (start, Vec::new());
            for (minutes, author, text) in messages {
                file += &format!("{}{author}: {text}\n", at.strftime(header));
                entries.push((at, Some(author), text));
                at += minutes.minutes();
            }
            let read = parse(&(file + &end).replace('\n', line_end)).unwrap().entries;
            let read: Vec<_> = read.into_iter().map(|it| (it.at, it.author, it.text)).collect();
            prop_assert_eq!(read, entries);
        }

        #[test]
        fn any_text_gives_messages_or_a_reason(text in "([0-9٣]{1,3}|[/.:,\\[\\]\n é]| - |PM){0,30}") {
            match parse(&text) {
                Ok(transcript) => prop_assert!(!transcript.entries.is_empty()),
                Err(error) => prop_assert_eq!(error.exit().code(), 2),
            }
        }
    }
}
