//! How long to keep trying one model.

use std::time::Duration;

use crate::fault::{Fault, Kind};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// With a fallback at hand, a longer `Retry-After` is not worth sitting out.
const LONGEST_WAIT_BEFORE_FALLBACK: Duration = Duration::from_secs(60);

pub(crate) struct Situation {
    /// Of this request on this model, counting the one that just failed.
    pub failures: u32,
    pub has_answered: bool,
    pub has_fallback: bool,
    pub time_left: Duration,
}

/// The pause before the next attempt, or None to give this model up.
pub(crate) fn pause(fault: &Fault, situation: &Situation) -> Option<Duration> {
    let (kind, retry_after) = match fault {
        Fault::Complaint(complaint) => (complaint.kind(), complaint.retry_after),
        _ => (Kind::Passing, None),
    };
    let attempts = match kind {
        Kind::NotFound => 1,
        _ if situation.has_fallback || *fault == Fault::Stalled => 3,
        // A dead endpoint should fail fast, but a limit passes, and a run that has spent tokens is worth a wait.
        _ if kind == Kind::RateLimit || situation.has_answered => 7,
        _ => 5,
    };
    if situation.failures >= attempts {
        return None;
    }
    let backoff = (FIRST_PAUSE * (1 << (situation.failures - 1))).mul_f64(0.5 + fastrand::f64() / 2.0);
    let pause = retry_after.map_or(backoff, |wait| wait.saturating_add(FIRST_PAUSE.mul_f64(fastrand::f64() / 2.0)));
    let too_long = pause >= situation.time_left || (situation.has_fallback && pause > LONGEST_WAIT_BEFORE_FALLBACK);
    (!too_long).then_some(pause)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fault::Complaint;

    fn pauses(status: u16, retry_after: Option<u64>, has_answered: bool, has_fallback: bool) -> Vec<Duration> {
        let fault = Fault::Complaint(Complaint::of_response(status, b"", retry_after.map(Duration::from_secs)));
        let time_left = Duration::from_secs(600);
        (1..)
            .map_while(|failures| pause(&fault, &Situation { failures, has_answered, has_fallback, time_left }))
            .collect()
    }

    #[test]
    fn backs_off_with_jitter_and_gives_up_well_within_a_minute() {
        for (status, has_answered, most_seconds) in [(500, false, 7.5), (500, true, 31.5), (429, false, 31.5)] {
            let first = pauses(status, None, has_answered, false);
            assert!(first.is_sorted() && first.iter().sum::<Duration>().as_secs_f64() <= most_seconds, "{first:?}");
            assert_ne!(first, pauses(status, None, has_answered, false));
        }
    }

    #[test]
    fn sits_out_retry_after_unless_it_outlasts_the_run_or_a_fallback_is_quicker() {
        assert_eq!(pauses(429, Some(20), false, false)[0].as_secs(), 20);
        assert_eq!(pauses(503, Some(120), false, false)[0].as_secs(), 120);
        assert!(pauses(429, Some(120), false, true).is_empty());
        assert!(pauses(429, Some(u64::MAX), false, false).is_empty());
    }
}
