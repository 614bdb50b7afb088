//! Times and durations as people type them.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::{Span, SpanRelativeTo, Timestamp, ToSpan, ZonedDateTime};

pub const TIME_FORMS: &str = "2h, 7d, 3mo, today, yesterday, 2025-03-24 or 2025-03-24T18:05:00Z";
pub const DURATION_FORMS: &str = "500ms, 30s, 2m, 12h or 7d";

/// A moment: so long before `now`, a day's start in `now`'s zone, or RFC 3339.
pub fn parse_time(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let text = text.trim();
    let local = if text.eq_ignore_ascii_case("today") {
        now.start_of_day()
    } else if text.eq_ignore_ascii_case("yesterday") {
        now.checked_sub(1.day()).and_then(|time| time.start_of_day())
    } else if let Ok(exact) = text.parse::<Timestamp>() {
        return Some(exact);
    } else if let Ok(civil) = text.parse::<DateTime>() {
        civil.to_zoned_datetime(now.time_zone().clone())
    } else {
        now.checked_sub(text.parse::<Span>().ok()?.abs())
    };
    local.ok().map(|time| time.timestamp())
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
        assert_eq!(parse_duration("-5s"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_time_is_its_duration_before_now(count in 0..5000u32, unit in "s|m|h|d|ms") {
            let typed = format!("{count}{unit}");
            let length = parse_duration(&typed).unwrap();
            prop_assert_eq!(parse_time(&typed, &now()).unwrap() + length, now().timestamp());
        }
    }
}
