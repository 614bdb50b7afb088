//! What follows a failed attempt: how long the pause is, and when an event is set aside.

use std::time::Duration;

use wad_outbox::webhooks::FailedEvent;

use super::endpoint::Outcome;

pub const MAX_SET_ASIDE: usize = 100;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const REFUSALS_TO_SET_ASIDE: u32 = 10;
const REFUSED_TO_SET_ASIDE: Duration = Duration::from_secs(3 * 24 * 3600);

/// Whether the answer may be about this one event. The others say that the endpoint is down, busy
/// or set up wrongly, so the next event would fare no better.
fn is_refusal(outcome: &Outcome) -> bool {
    match outcome.status() {
        Some(401..=405 | 407 | 408 | 410 | 421 | 425 | 429) => false,
        Some(400..=500) => true,
        _ => false,
    }
}

pub fn asks_to_stop(outcome: &Outcome) -> bool {
    outcome.status() == Some(410)
}

/// Adds an attempt, which came `waited` after the one before.
pub fn count(event: &mut FailedEvent, outcome: &Outcome, waited: Duration) {
    event.attempts = event.attempts.saturating_add(1);
    event.status = outcome.status().map(u32::from);
    event.problem = outcome.problem();
    if !is_refusal(outcome) {
        return;
    }
    if event.refusals > 0 {
        event.refused_for_ms = event.refused_for_ms.saturating_add(waited.as_millis() as u64);
    }
    event.refusals = event.refusals.saturating_add(1);
}

pub fn is_hopeless(event: &FailedEvent) -> bool {
    event.refusals >= REFUSALS_TO_SET_ASIDE
        && Duration::from_millis(event.refused_for_ms) >= REFUSED_TO_SET_ASIDE
}

pub fn pause(event: &FailedEvent, outcome: &Outcome) -> Duration {
    let doublings = event.attempts.saturating_sub(1);
    let mut pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(doublings));
    if let Outcome::Answered { retry_after: Some(wished), .. } = outcome {
        pause = pause.max(*wished);
    }
    pause.min(LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// How long an endpoint that always answers so holds one event, up to a month.
    fn held_for(outcome: &Outcome) -> Option<Duration> {
        let mut event = FailedEvent::default();
        let mut waited = Duration::ZERO;
        let mut total = Duration::ZERO;
        while total < Duration::from_secs(30 * 24 * 3600) {
            count(&mut event, outcome, waited);
            if is_hopeless(&event) {
                return Some(total);
            }
            waited = pause(&event, outcome);
            assert!((FIRST_PAUSE..=LONGEST_PAUSE).contains(&waited));
            total += waited;
        }
        None
    }

    #[test]
    fn an_outage_sets_nothing_aside() {
        assert_eq!(held_for(&Outcome::Unanswered(String::new())), None);
        for status in [301, 401, 403, 404, 429, 502, 503, 504] {
            assert_eq!(held_for(&Outcome::Answered { status, retry_after: None }), None);
        }
    }

    proptest! {
        #![proptest_config(wa_seeded::config(64))]

        #[test]
        fn a_refused_event_is_held_for_three_days_whatever_wait_is_asked_for(
            status in prop::sample::select(&[400, 413, 422, 500]),
            wait in prop::option::of(prop_oneof![0..5000u64, any::<u64>()]),
        ) {
            let outcome = Outcome::Answered { status, retry_after: wait.map(Duration::from_secs) };
            prop_assert_eq!(held_for(&outcome).map(|held| held.as_secs() / 3600), Some(72));
        }
    }
}
