//! Splits the text of an exported chat into messages, and decides how its dates are meant.

use jiff::civil::{Date, DateTime, Time};
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::Named;
use wa_proto::v1::DateOrder;

use super::stamp::{Shape, Stamp, after_space};
use crate::search::words::is_invisible;

const ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

/// No name in an address book is longer.
const MAX_AUTHOR_CHARS: usize = 100;

#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    /// On the clock of the phone that made the export.
    pub at: DateTime,
    /// `None` for a notice of WhatsApp's.
    pub author: Option<String>,
    pub text: String,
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
    body: String,
}

impl Transcript {
    /// The file decides the order of day and month where `order` is unspecified.
    pub fn parse(text: &str, order: DateOrder, today: Date) -> Result<Self> {
        let (shape, messages) = split(text)?;
        let order = match order {
            DateOrder::Unspecified => decide_order(&messages, today)?,
            given => given,
        };
        let entry = |message: Undated| {
            let date = message.stamp.date(order).ok_or_else(|| no_date(message.line, order))?;
            let (author, text) = split_author(message.body.trim_end());
            Ok(Entry { at: date.to_datetime(message.time), author, text: text.to_owned() })
        };
        let entries = messages.into_iter().map(entry).collect::<Result<_>>()?;
        Ok(Self { entries, order, from_ios: shape.bracketed })
    }
}

fn split(text: &str) -> Result<(Shape, Vec<Undated>)> {
    let mut messages: Vec<Undated> = Vec::new();
    let lines = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    for (line, text) in (1..).zip(lines) {
        let shape = messages.first().map(|first| first.stamp.shape);
        let header = Stamp::split(text).filter(|(stamp, _)| {
            shape.is_none_or(|shape| shape == stamp.shape)
                && ORDERS.iter().any(|&order| stamp.date(order).is_some())
        });
        match (header, messages.last_mut()) {
            (Some((stamp, body)), _) => {
                let time = stamp.time().ok_or_else(|| no_time(line))?;
                messages.push(Undated { line, stamp, time, body: body.to_owned() });
            }
            (None, Some(message)) => message.body.extend(["\n", text]),
            (None, None) if text.chars().all(|c| c.is_whitespace() || is_invisible(c)) => {}
            (None, None) => return Err(no_export(line, text)),
        }
    }
    let empty =
        || Error::new(Reason::InputEmpty, "The file holds no message. Export the chat again.");
    Ok((messages.first().ok_or_else(empty)?.stamp.shape, messages))
}

/// The one order in which every date exists or, of several, in which time also runs forward.
fn decide_order(messages: &[Undated], today: Date) -> Result<DateOrder> {
    let dates = |order| messages.iter().map(move |message| message.stamp.date(order));
    let possible: Vec<_> =
        ORDERS.into_iter().filter(|&order| dates(order).all(|date| date.is_some())).collect();
    // The phone's clock may be a day ahead of ours.
    let latest = today.tomorrow().ok();
    let is_likely = |order: &DateOrder| dates(*order).chain([latest]).is_sorted();
    let likely: Vec<_> = possible.iter().copied().filter(is_likely).collect();
    match if likely.is_empty() { possible } else { likely }[..] {
        // Few phones put a two-digit year first, so that is believed only when nothing else fits.
        [order] | [order, DateOrder::Ymd] => Ok(order),
        [] => {
            let first_bad = |order| (dates(order).take_while(Option::is_some).count(), order);
            let (index, order) = ORDERS.map(first_bad).into_iter().max().unwrap_or_default();
            Err(no_date(messages[index].line, order))
        }
        _ => {
            let reading = |order| dates(order).next().flatten().unwrap_or_default();
            let message = format!(
                "The dates in this file can be read both ways. Add `--date-order dmy` if the first \
                 message is of {}, or `--date-order mdy` if it is of {}.",
                reading(DateOrder::Dmy).strftime("%-d %B %Y"),
                reading(DateOrder::Mdy).strftime("%-d %B %Y"),
            );
            Err(Error::new(Reason::MissingArgument, message).detail("argument", "date_order"))
        }
    }
}

fn split_author(body: &str) -> (Option<String>, &str) {
    let first_line = body.lines().next().unwrap_or_default();
    let mut colons = first_line.match_indices(':').map(|(at, _)| at);
    let colon = colons.find(|&at| body[at + 1..].chars().next().is_none_or(char::is_whitespace));
    // The colon of a notice is inside the quotes of a new title.
    let is_name = |name: &str| {
        let quotes = name.chars().filter(|c| "\"“”„«»".contains(*c)).count();
        quotes % 2 == 0 && (1..=MAX_AUTHOR_CHARS).contains(&name.chars().count())
    };
    match colon.filter(|&colon| is_name(&body[..colon])) {
        Some(colon) => (Some(clean_name(&body[..colon])), after_space(&body[colon + 1..])),
        None => (None, body),
    }
}

/// Without direction marks, odd spaces, and the `~` before a name that its owner chose.
pub fn clean_name(name: &str) -> String {
    let visible: String = name.chars().filter(|&c| c == '\u{200D}' || !is_invisible(c)).collect();
    visible.trim_start_matches('~').split_whitespace().collect::<Vec<_>>().join(" ")
}

fn no_export(line: usize, text: &str) -> Error {
    let message = format!(
        "This is no chat export: line {line} should start with a date and time, and is {}. Give \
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

fn no_date(line: usize, order: DateOrder) -> Error {
    let message = format!(
        "The date on line {line} does not exist when it is read as {}. Fix that line, or give \
         another --date-order.",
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
                entries.push(Entry { at, author: Some(author), text });
                at += minutes.minutes();
            }
            prop_assert_eq!(parse(&(file + &end).replace('\n', line_end)).unwrap().entries, entries);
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
