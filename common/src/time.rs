//! Times and durations as people type them.

use std::time::Duration;

use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::{Span, SpanRelativeTo, Timestamp, ToSpan, ZonedDateTime};

pub const TIME_FORMS: &str = "2h, 7d, 3mo, today, yesterday, 2025-03-24 or 2025-03-24T18:05:00Z";
pub const FUTURE_TIME_FORMS: &str =
    "2h, 18:30, tomorrow 09:00, monday 9am, 2027-03-24 09:00 or 2027-03-24T09:00:00Z";
pub const DURATION_FORMS: &str = "500ms, 30s, 2m, 12h or 7d";

/// A moment: so long before `now`, the start of a day, a month or a year in `now`'s zone, or RFC 3339.
pub fn parse_time(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let text = text.trim();
    let local = if text.eq_ignore_ascii_case("today") {
        now.start_of_day()
    } else if text.eq_ignore_ascii_case("yesterday") {
        now.checked_sub(1.day()).and_then(|time| time.start_of_day())
    } else if let Ok(exact) = text.parse::<Timestamp>() {
        return Some(exact);
    } else if let Some(civil) = start_of_period(text, now) {
        civil.to_zoned_datetime(now.time_zone().clone())
    } else {
        now.checked_sub(text.parse::<Span>().ok()?.abs())
    };
    local.ok().map(|time| time.timestamp())
}

/// `2025`, `2025-03`, or anything finer.
fn start_of_period(text: &str, now: &ZonedDateTime) -> Option<DateTime> {
    // Someone who types 3600 means seconds.
    let is_year = text.parse().is_ok_and(|year| (1970..=now.year() + 1).contains(&year));
    let rest = match text.len() {
        4 if is_year => "-01-01",
        7 => "-01",
        _ => "",
    };
    format!("{text}{rest}").parse().ok()
}

/// A moment to come: so long after `now`, a time of day in `now`'s zone, or RFC 3339. A day without
/// a time is none, since nobody means midnight.
pub fn parse_future_time(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    if let Ok(exact) = text.trim().parse::<Timestamp>() {
        return Some(exact);
    }
    let text = text.to_lowercase();
    let mut words: Vec<_> =
        text.split([' ', '\u{a0}', '\u{202f}', ',', '\t', '\r', '\n']).collect();
    words.retain(|word| !["", "at", "on", "in"].contains(word));
    if let Ok(span) = words.join(" ").parse::<Span>()
        && !text.contains(':')
    {
        if span.is_negative() {
            return None;
        }
        return Some(now.checked_add(span).ok()?.timestamp());
    }
    let at = |date: Date, time: Time| {
        Some(date.to_datetime(time).to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp())
    };
    // The first such moment that is still to come.
    let next = |time: Time, day: Option<Weekday>| {
        let days = now.date().series(1.day()).take(8);
        let fitting = days.filter(|date| day.is_none_or(|day| date.weekday() == day));
        fitting.filter_map(|date| at(date, time)).find(|moment| *moment > now.timestamp())
    };
    if let Some(time) = time_of_day(&words.concat()) {
        return next(time, None);
    }
    let (day, time) = match words.as_slice() {
        [joined] => joined.split_once('t').map(|(day, time)| (day, time.to_owned()))?,
        [day, time @ ..] => (*day, time.concat()),
        [] => return None,
    };
    let time = time_of_day(&time)?;
    match day {
        "today" => at(now.date(), time),
        "tomorrow" => at(now.date().tomorrow().ok()?, time),
        _ if day.contains('-') => at(day.parse().ok()?, time),
        _ => next(time, Some(weekday(day)?)),
    }
}

/// `9:00`, `09:00:30`, `9am` or `9:30pm`. A bare `9` could be either half of the day.
fn time_of_day(text: &str) -> Option<Time> {
    let forms = ["%H:%M", "%H:%M:%S", "%I%P", "%I:%M%P"];
    forms.into_iter().find_map(|form| Time::strptime(form, text).ok())
}

fn weekday(word: &str) -> Option<Weekday> {
    let names = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let mut days = names.into_iter().zip(Weekday::Monday.cycle_forward());
    days.find(|(name, _)| word.len() >= 3 && name.starts_with(word)).map(|(_, day)| day)
}

/// A length of time with its unit; a bare number is seconds.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let text = text.trim();
    if let Ok(seconds) = text.parse::<u32>() {
        return Some(Duration::from_secs(seconds.into()));
    }
    let span: Span = text.parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// A wait in round terms, such as `12m` or `1h 5m`.
pub fn describe(length: Duration) -> String {
    match length.as_secs() {
        0 => format!("{}ms", length.as_millis()),
        seconds @ ..120 => format!("{}s", seconds + u64::from(length.subsec_millis() >= 500)),
        seconds @ ..3600 => format!("{}m", seconds.div_ceil(60)),
        seconds => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::{Offset, TimeZone};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn now() -> ZonedDateTime {
        let instant: Timestamp = "2025-03-24T23:30:00Z".parse().unwrap();
        instant.to_zoned_datetime(TimeZone::fixed(Offset::constant(2)))
    }

    #[test]
    fn days_begin_in_the_callers_zone() {
        for (typed, meant) in [
            ("2h", "2025-03-24T21:30:00Z"),
            ("7d", "2025-03-17T23:30:00Z"),
            ("today", "2025-03-24T22:00:00Z"),
            (" Yesterday", "2025-03-23T22:00:00Z"),
            ("2025-01-02", "2025-01-01T22:00:00Z"),
            ("2025-01-02 08:00", "2025-01-02T06:00:00Z"),
            ("2025-01-02T08:00:00-03:00", "2025-01-02T11:00:00Z"),
        ] {
            assert_eq!(parse_time(typed, &now()).unwrap().to_string(), meant, "{typed}");
        }
    }

    #[test]
    fn what_could_mean_two_things_is_refused() {
        assert_eq!(parse_time("01/02/2025", &now()), None);
        assert_eq!(parse_time("5", &now()), None);
        assert_eq!(parse_time("3600", &now()), None);
        assert_eq!(parse_duration("-5s"), None);
    }

    /// The clocks go forward in the night after this Saturday noon.
    fn before_summer_time() -> ZonedDateTime {
        let instant: Timestamp = "2027-03-27T11:00:00Z".parse().unwrap();
        instant.to_zoned_datetime(TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap())
    }

    /// The moments are those of GNU date under that TZ, for the dates that the words stand for.
    #[test]
    fn a_time_to_come_is_read_on_the_callers_clock() {
        for (typed, meant) in [
            ("tomorrow 09:00", "2027-03-28T07:00:00Z"),
            (" Tomorrow, at 9 AM", "2027-03-28T07:00:00Z"),
            ("9:00", "2027-03-28T07:00:00Z"),
            ("6:30pm", "2027-03-27T17:30:00Z"),
            ("today 12:30:15", "2027-03-27T11:30:15Z"),
            ("mon 12am", "2027-03-28T22:00:00Z"),
            ("saturday 08:00", "2027-04-03T06:00:00Z"),
            ("2027-12-24 18:00\r", "2027-12-24T17:00:00Z"),
            ("2027-12-24T18:00", "2027-12-24T17:00:00Z"),
            ("2027-12-24T18:00:00-03:00", "2027-12-24T21:00:00Z"),
            ("in 2 hours", "2027-03-27T13:00:00Z"),
            ("1d", "2027-03-28T10:00:00Z"),
        ] {
            let read = parse_future_time(typed, &before_summer_time());
            assert_eq!(read.map(|time| time.to_string()).as_deref(), Some(meant), "{typed}");
        }
        for unclear in ["", "9", "tomorrow", "2027-12-24", "03/04/2027 09:00", "2h ago", "25:00"] {
            assert_eq!(parse_future_time(unclear, &before_summer_time()), None, "{unclear}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_time_of_day_comes_within_a_day(hour in 0..24i8, minute in 0..60i8) {
            let now = now();
            let read = parse_future_time(&format!("{hour}:{minute:02}"), &now).unwrap();
            let local = read.to_zoned_datetime(now.time_zone().clone());
            prop_assert_eq!((local.hour(), local.minute()), (hour, minute));
            prop_assert!(now.timestamp() < read && read <= now.timestamp() + 24.hours());
        }

        #[test]
        fn a_time_is_its_duration_before_now(count in 0..5000u32, unit in "s|m|h|d|ms") {
            let typed = format!("{count}{unit}");
            let length = parse_duration(&typed).unwrap();
            prop_assert_eq!(parse_time(&typed, &now()).unwrap() + length, now().timestamp());
        }
    }
}
