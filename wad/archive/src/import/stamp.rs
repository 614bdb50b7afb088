//! Reads the date and time that start each message of an exported chat.

use std::collections::HashMap;
use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use wa_proto::v1::DateOrder;

use super::{calendar, phrases};
use crate::ids;
use crate::search::words::is_invisible;

/// No stamp is longer, in any script.
const MAX_BYTES: usize = 128;

/// Words round the date and the time that say nothing.
const FILLERS: [&str; 12] =
    ["à", "às", "at", "um", "om", "kl", "klo", "alas", "г", "ч", "น", "Uhr"];

/// Eras, each with the year before its first where the number alone does not tell it.
const ERAS: [(&str, i16); 17] = [
    ("R", 2018),
    ("令和", 2018),
    ("H", 1988),
    ("平成", 1988),
    ("民國", 0),
    ("民国", 0),
    ("Minguo", 0),
    ("ROC", 0),
    ("BE", 0),
    ("พศ", 0),
    ("AH", 0),
    ("هـ", 0),
    ("AP", 0),
    ("هـش", 0),
    ("AD", 0),
    ("CE", 0),
    ("คศ", 0),
];

/// For "PM" and the like, the first of the twelve hours that it stands for.
static PERIODS: LazyLock<HashMap<String, i8>> = LazyLock::new(|| {
    let entries = phrases::entries(include_str!("periods.txt")).into_iter();
    entries.filter_map(|(hour, name)| Some((period(&words(name)), hour.parse().ok()?))).collect()
});

/// What sets a stamp off from its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// Android's.
    Dash,
    /// iOS's.
    Brackets,
    /// iOS's until 2017.
    Colon,
}

/// How a phone writes its stamps. All in one file are alike, which tells them from dates in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub frame: Frame,
    date_separator: char,
    has_seconds: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub shape: Shape,
    pub date: WrittenDate,
    time: [i16; 3],
    /// "AM" or the like, without case, dots and spaces; empty on a 24-hour clock.
    pub period: String,
}

/// Three numbers, in an order that only the whole file tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrittenDate([i16; 3]);

impl Stamp {
    /// The stamp that starts `line`, and what follows it.
    pub fn split(line: &str) -> Option<(Self, &str)> {
        let line = line.trim_start_matches(is_invisible);
        let (inner, bracketed) = line.strip_prefix('[').map_or((line, false), |rest| (rest, true));
        let head = &inner[..inner.floor_char_boundary(MAX_BYTES)];
        for (at, sign) in head.match_indices([']', '-', '–', ':']) {
            let rest = &inner[at + sign.len()..];
            let frame = match sign {
                "]" if bracketed => Frame::Brackets,
                _ if bracketed || !rest.starts_with(char::is_whitespace) => continue,
                ":" => Frame::Colon,
                "-" | "–" if head[..at].ends_with(char::is_whitespace) => Frame::Dash,
                _ => continue,
            };
            return Some((Self::parse(&head[..at], frame)?, after_space(rest)));
        }
        None
    }

    fn parse(text: &str, frame: Frame) -> Option<Self> {
        let visible = text.chars().filter(|&c| !is_invisible(c) && !"日일".contains(c));
        let plain: String = visible.map(|c| ids::digit(c).unwrap_or(c)).collect();
        let plain = plain.replace(['年', '月', '년', '월'], "/").replace(" h ", ":");

        // Each number with the first sign that follows it, and all the words.
        let mut numbers: Vec<(i16, Option<char>)> = Vec::new();
        let mut all_words = Vec::new();
        let mut rest = plain.as_str();
        while !rest.is_empty() {
            let (gap, after) = rest.split_at(rest.find(is_digit).unwrap_or(rest.len()));
            let (digits, after) =
                after.split_at(after.find(|c| !is_digit(c)).unwrap_or(after.len()));
            rest = after;
            let mut words = words(gap);
            let era = ERAS.iter().find(|(name, _)| words.iter().any(|word| word == name));
            words.retain(|word| era.is_none_or(|(name, _)| word != name));
            // An era stands right before its year, or else after it.
            let (to_last, to_next) = match era {
                Some(&(name, offset)) if gap.ends_with(name) => (0, offset),
                Some(&(_, offset)) => (offset, 0),
                None => (0, 0),
            };
            match numbers.last_mut() {
                Some((number, sign)) => {
                    *number = number.checked_add(to_last)?;
                    *sign = gap.trim_start().chars().next();
                }
                None if gap.is_empty() || (era.is_some() && words.is_empty()) => {}
                None => return None,
            }
            all_words.extend(words);
            if !digits.is_empty() {
                numbers.push((digits.parse::<i16>().ok()?.checked_add(to_next)?, None));
            }
        }

        let clock_length = numbers.len().checked_sub(3).filter(|length| matches!(length, 2 | 3))?;
        if numbers[0].1 == Some(':') {
            numbers.rotate_left(clock_length);
        }
        let (date, time) = numbers.split_at(3);
        let date_separator = date[0].1.filter(|c| matches!(c, '/' | '.' | '-'))?;
        let has_seconds = clock_length == 3;
        if date[0].1 != date[1].1
            || !matches!(time[0].1, Some(':' | '.'))
            || (frame == Frame::Colon && !has_seconds)
        {
            return None;
        }
        Some(Self {
            shape: Shape { frame, date_separator, has_seconds },
            date: WrittenDate([date[0].0, date[1].0, date[2].0]),
            time: [time[0].0, time[1].0, time.get(2).map_or(0, |seconds| seconds.0)],
            period: period(&all_words),
        })
    }

    /// `None` if there is no such time, or its period is in an unknown language.
    pub fn time(&self) -> Option<Time> {
        let [hour, minute, second] = self.time.map(|number| i8::try_from(number).ok());
        let mut hour = hour?;
        if !self.period.is_empty() {
            let first = *PERIODS.get(&self.period)?;
            if hour > 12 {
                return None;
            }
            hour = (first + (hour - first).rem_euclid(12)) % 24;
        }
        Time::new(hour, minute?, second?, 0).ok()
    }
}

impl WrittenDate {
    pub fn read(self, order: DateOrder) -> Option<Date> {
        calendar::day_of(self.year_month_day(order)?)
    }

    /// With any two-digit year in this century, as the first release of wa read it.
    pub fn read_in_this_century(self, order: DateOrder) -> Option<Date> {
        let [year, month, day] = self.year_month_day(order)?;
        calendar::day_of([if year < 100 { year + 2000 } else { year }, month, day])
    }

    fn year_month_day(self, order: DateOrder) -> Option<[i16; 3]> {
        match (order, self.0) {
            (DateOrder::Dmy, [day, month, year])
            | (DateOrder::Mdy, [month, day, year])
            | (DateOrder::Ymd, [year, month, day]) => Some([year, month, day]),
            (DateOrder::Unspecified, _) => None,
        }
    }
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

/// Each without its dots.
fn words(text: &str) -> Vec<String> {
    let pieces = text.split(|c: char| c.is_whitespace() || ",،/".contains(c));
    let words = pieces.map(|piece| piece.replace(|c: char| !c.is_alphabetic(), ""));
    words.filter(|word| !word.is_empty()).collect()
}

fn period(words: &[String]) -> String {
    let telling = words.iter().filter(|word| !FILLERS.contains(&word.as_str()));
    telling.map(|word| word.to_lowercase()).collect()
}

/// Without the one space, of whatever kind, that follows a separator.
pub fn after_space(text: &str) -> &str {
    text.strip_prefix(char::is_whitespace).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_locale_gives_the_same_minute() {
        use DateOrder::{Dmy, Mdy, Ymd};
        for (line, order) in [
            ("24/03/2025, 18:05 - x", Dmy),
            ("\u{200E}[3/24/25, 6:05:00\u{202F}PM] x", Mdy),
            ("24.03.25, 6:05 nachm. - x", Dmy),
            ("24/3/25 6:05\u{A0}p.\u{A0}m. - x", Dmy),
            ("24.3.2025 klo 18.05 - x", Dmy),
            ("[24-03-2025 18:05:00] x", Dmy),
            ("24-03-2025\u{A0}18:05\u{A0}-\u{A0}x", Dmy),
            ("2025-03-24 18:05 - x", Ymd),
            ("2025/3/24 下午6:05 - x", Ymd),
            ("2025. 3. 24. 오후 6:05 - x", Ymd),
            ("18:05, 24/03/2025 - x", Dmy),
            ("\u{200F}٢٤\u{200F}/٣\u{200F}/٢٠٢٥، ٦:٠٥ م - x", Dmy),
            ("24/03/2025, 18:05:00: x", Dmy),
            ("3/24/25, 6:05:00 PM: x", Mdy),
            ("24/03/2025, 6:05 in the evening - x", Dmy),
            ("24/03/2025 6:05 de la tarde - x", Dmy),
            ("24/3/25, शाम 6:05 - x", Dmy),
            ("24.03.25 г., 18:05 ч. - x", Dmy),
            ("2025-03-24, 6 h 05 p.m. - x", Ymd),
            ("24/3/68 18:05 น. - x", Dmy),
            ("[3/24/2568 BE, 18:05:00] x", Mdy),
            ("[24/3/พ.ศ. 2568 18:05:00] x", Dmy),
            ("[3/24/R7, 18:05:00] x", Mdy),
            ("[24/3/7 R, 18:05:00] x", Dmy),
            ("[令和7年3月24日 18:05:00] x", Ymd),
            ("[民國114/3/24 晚上6:05:00] x", Ymd),
            ("[24/09/1446 AH, 6:05:00 PM] x", Dmy),
            ("۱۴۰۴/۱/۴،\u{200F} ۱۸:۰۵ - x", Ymd),
        ] {
            let (stamp, rest) = Stamp::split(line).expect(line);
            let at = stamp.date.read(order).expect(line).to_datetime(stamp.time().expect(line));
            assert_eq!((at.to_string().as_str(), rest), ("2025-03-24T18:05:00", "x"), "{line}");
        }
    }

    #[test]
    fn twelve_is_the_first_hour_of_its_half() {
        let hour = |line| Stamp::split(line).unwrap().0.time().unwrap().hour();
        assert_eq!((hour("1/1/25, 12:30 AM - x"), hour("1/1/25, 12:30 PM - x")), (0, 12));
        let night =
            ["1/1/25, 11:00 at night - x", "1/1/25, 12:30 at night - x", "1/1/25, 2:00 nachts - x"];
        assert_eq!(night.map(hour), [23, 0, 2]);
        assert_eq!(["1/1/25 11.00 siang - x", "1/1/25 1.00 siang - x"].map(hour), [11, 13]);
    }

    #[test]
    fn other_numbers_are_no_stamp() {
        for line in ["1 - 2", "[1, 2, 3, 4, 5] x", "on 24/03/2025, 18:05 - x", "99999/1/1 1:1 - x"]
        {
            assert_eq!(Stamp::split(line), None, "{line}");
        }
    }
}
