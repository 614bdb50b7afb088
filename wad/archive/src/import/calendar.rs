//! The calendars that a phone may date an export by. Their years lie apart, so the year tells.

use jiff::ToSpan;
use jiff::civil::{Date, date};

/// The Buddhist era is this many years ahead.
const BUDDHIST: i16 = 543;
/// Taiwan's is this many behind.
const MINGUO: i16 = 1911;

const FIRST_PERSIAN_YEAR: i16 = 1380;
const FIRST_PERSIAN_DAY: Date = date(2001, 3, 21);

const FIRST_HIJRI_YEAR: i16 = 1430;
const FIRST_HIJRI_DAY: Date = date(2008, 12, 29);
/// The Umm al-Qura calendar follows no rule. For each year, a bit is set for each month of 30 days.
const LONG_HIJRI_MONTHS: [u16; 40] = [
    0xAA6, 0x956, 0x2AE, 0x56D, 0x36A, 0xB55, 0xAAA, 0x94D, 0x49D, 0x95D, 0x2BA, 0x5B5, 0x5AA,
    0xD55, 0xA9A, 0x92E, 0x26E, 0x55D, 0xADA, 0x6D4, 0x6A5, 0xB27, 0xA4D, 0x4AD, 0x56D, 0xB5A,
    0x754, 0xF49, 0xE92, 0xD26, 0xA56, 0x356, 0x6B5, 0xBAA, 0xB92, 0xB25, 0x68B, 0xA9B, 0x55A,
    0xADA,
];

/// `None` if there is no such day.
pub fn day_of([year, month, day]: [i16; 3]) -> Option<Date> {
    let year = match year {
        ..52 => year + 2000,
        // WhatsApp began in the Buddhist year 2552.
        52..100 => year + 2500 - BUDDHIST,
        100..189 => year + MINGUO,
        FIRST_PERSIAN_YEAR..FIRST_HIJRI_YEAR => {
            return count(FIRST_PERSIAN_YEAR, FIRST_PERSIAN_DAY, persian_month, [year, month, day]);
        }
        FIRST_HIJRI_YEAR..1470 => {
            return count(FIRST_HIJRI_YEAR, FIRST_HIJRI_DAY, hijri_month, [year, month, day]);
        }
        1970..2100 => year,
        2513..2643 => year - BUDDHIST,
        _ => return None,
    };
    Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
}

/// Counts the days from a calendar's first year. `length` is that of a month in a year.
fn count(
    first_year: i16,
    first_day: Date,
    length: fn(i16, i16) -> i16,
    [year, month, day]: [i16; 3],
) -> Option<Date> {
    if !(1..=12).contains(&month) || !(1..=length(year, month)).contains(&day) {
        return None;
    }
    let mut days = day - 1;
    for earlier in first_year..year {
        days += (1..=12).map(|month| length(earlier, month)).sum::<i16>();
    }
    days += (1..month).map(|month| length(year, month)).sum::<i16>();
    first_day.checked_add(days.days()).ok()
}

fn persian_month(year: i16, month: i16) -> i16 {
    // Eight years in 33 are leap years.
    let is_leap = (25 * i32::from(year) + 11) % 33 < 8;
    match month {
        ..=6 => 31,
        12 if !is_leap => 29,
        _ => 30,
    }
}

fn hijri_month(year: i16, month: i16) -> i16 {
    let long = LONG_HIJRI_MONTHS[(year - FIRST_HIJRI_YEAR) as usize];
    if long & (1 << (month - 1)) == 0 { 29 } else { 30 }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As ICU writes each day in the Hijri, Persian and Buddhist calendars.
    #[test]
    fn each_calendar_gives_the_same_day() {
        for (day, written) in [
            (date(2009, 6, 1), [[1430, 6, 8], [1388, 3, 11], [2552, 6, 1]]),
            (date(2016, 3, 19), [[1437, 6, 10], [1394, 12, 29], [59, 3, 19]]),
            (date(2021, 3, 20), [[1442, 8, 7], [1399, 12, 30], [2564, 3, 20]]),
            (date(2025, 3, 20), [[1446, 9, 20], [1403, 12, 30], [68, 3, 20]]),
            (date(2040, 1, 1), [[1461, 12, 16], [1418, 10, 11], [2583, 1, 1]]),
        ] {
            assert_eq!(written.map(day_of), [Some(day); 3]);
        }
        assert_eq!(
            [[1394, 12, 30], [1446, 13, 1], [1446, 0, 1], [1700, 1, 1]].map(day_of),
            [None; 4]
        );
    }
}
