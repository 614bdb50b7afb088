//! Reads the date and time that start each message of an exported chat.

use jiff::civil::{Date, Time};
use wa_proto::v1::DateOrder;

use crate::ids;
use crate::search::words::is_invisible;

/// No stamp is longer, in any script.
const MAX_BYTES: usize = 96;

/// Words between the date and the time.
const FILLERS: [&str; 8] = ["à", "às", "at", "um", "om", "kl", "klo", "alas"];

const MORNING: [&str; 22] = [
    "am",
    "vorm",
    "morgens",
    "fm",
    "ap",
    "de",
    "dop",
    "πμ",
    "öö",
    "дп",
    "ص",
    "قظ",
    "sa",
    "pg",
    "上午",
    "凌晨",
    "清晨",
    "早上",
    "午前",
    "오전",
    "damanhã",
    "damadrugada",
];
const AFTERNOON: [&str; 23] = [
    "pm", "nachm", "mittags", "abends", "em", "ip", "du", "odp", "μμ", "ös", "пп", "م", "بظ", "ch",
    "ptg", "下午", "中午", "傍晚", "晚上", "午後", "오후", "datarde", "danoite",
];
/// Either side of midnight.
const NIGHT: [&str; 2] = ["nachts", "半夜"];

/// How a phone writes its stamps. All in one file are alike, which tells them from dates in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub bracketed: bool,
    date_separator: char,
    has_seconds: bool,
    has_period: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub shape: Shape,
    date: [i16; 3],
    time: [i16; 3],
    /// "AM" or the like, without case, dots and spaces; empty on a 24-hour clock.
    pub period: String,
}

impl Stamp {
    /// The stamp that starts `line`, and what follows it.
    pub fn split(line: &str) -> Option<(Self, &str)> {
        let line = line.trim_start_matches(is_invisible);
        let (inner, bracketed) = line.strip_prefix('[').map_or((line, false), |rest| (rest, true));
        let head = &inner[..inner.floor_char_boundary(MAX_BYTES)];
        let is_end = |&(at, sign): &(usize, &str)| match sign {
            "]" => bracketed,
            _ => {
                !bracketed
                    && head[..at].ends_with(char::is_whitespace)
                    && inner[at + sign.len()..].starts_with(char::is_whitespace)
            }
        };
        let (at, end) = head.match_indices([']', '-', '–']).find(is_end)?;
        Some((Self::parse(&head[..at], bracketed)?, after_space(&inner[at + end.len()..])))
    }

    fn parse(text: &str, bracketed: bool) -> Option<Self> {
        // Each number with the signs that follow it, and all the words.
        let mut numbers: Vec<(i16, String)> = Vec::new();
        let mut words = String::new();
        let mut in_number = false;
        for c in text.chars().filter(|&c| !is_invisible(c)).map(|c| ids::digit(c).unwrap_or(c)) {
            match (c.to_digit(10), numbers.last_mut()) {
                (Some(digit), Some((number, _))) if in_number => {
                    *number = number.checked_mul(10)?.checked_add(digit as i16)?;
                }
                (Some(digit), _) => numbers.push((digit as i16, String::new())),
                (None, None) => return None,
                (None, _) if c.is_alphabetic() => words.extend(c.to_lowercase()),
                (None, Some((_, signs))) => signs.extend((!c.is_whitespace()).then_some(c)),
            }
            in_number = c.is_ascii_digit();
        }
        let clock_length = numbers.len().checked_sub(3).filter(|length| matches!(length, 2 | 3))?;
        if numbers[0].1 == ":" {
            numbers.rotate_left(clock_length);
        }
        let (date, time) = numbers.split_at(3);
        let date_separator = date[0].1.parse().ok().filter(|c| matches!(c, '/' | '.' | '-'))?;
        if date[0].1 != date[1].1 || !matches!(time[0].1.as_str(), ":" | ".") {
            return None;
        }
        let period = if FILLERS.contains(&words.as_str()) { String::new() } else { words };
        let has_seconds = clock_length == 3;
        Some(Self {
            shape: Shape { bracketed, date_separator, has_seconds, has_period: !period.is_empty() },
            date: [date[0].0, date[1].0, date[2].0],
            time: [time[0].0, time[1].0, time.get(2).map_or(0, |seconds| seconds.0)],
            period,
        })
    }

    pub fn date(&self, order: DateOrder) -> Option<Date> {
        let [year, month, day] = match (order, self.date) {
            (DateOrder::Dmy, [day, month, year])
            | (DateOrder::Mdy, [month, day, year])
            | (DateOrder::Ymd, [year, month, day]) => [year, month, day],
            (DateOrder::Unspecified, _) => return None,
        };
        let year = Some(if year < 100 { year + 2000 } else { year });
        let year = year.filter(|year| (1970..2100).contains(year))?;
        Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
    }

    /// `None` if there is no such time, or its period is in an unknown language.
    pub fn time(&self) -> Option<Time> {
        let [hour, minute, second] = self.time.map(|number| i8::try_from(number).ok());
        let hour = match (hour?, self.period.as_str()) {
            (hour, "") => hour,
            (13.., _) => return None,
            (hour, period) if MORNING.contains(&period) => hour % 12,
            // Chinese noon runs from 11 to 1.
            (11, "中午") => 11,
            (hour, period) if AFTERNOON.contains(&period) => hour % 12 + 12,
            (hour @ 6..=11, period) if NIGHT.contains(&period) => hour + 12,
            (hour, period) if NIGHT.contains(&period) => hour % 12,
            _ => return None,
        };
        Time::new(hour, minute?, second?, 0).ok()
    }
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
        ] {
            let (stamp, rest) = Stamp::split(line).expect(line);
            let at = stamp.date(order).expect(line).to_datetime(stamp.time().expect(line));
            assert_eq!((at.to_string().as_str(), rest), ("2025-03-24T18:05:00", "x"), "{line}");
        }
    }

    #[test]
    fn twelve_is_the_first_hour_of_its_half() {
        let hour = |line| Stamp::split(line).unwrap().0.time().unwrap().hour();
        assert_eq!((hour("1/1/25, 12:30 AM - x"), hour("1/1/25, 12:30 PM - x")), (0, 12));
    }

    #[test]
    fn other_numbers_are_no_stamp() {
        for line in ["1 - 2", "[1, 2, 3, 4, 5] x", "on 24/03/2025, 18:05 - x", "99999/1/1 1:1 - x"]
        {
            assert_eq!(Stamp::split(line), None, "{line}");
        }
    }
}
