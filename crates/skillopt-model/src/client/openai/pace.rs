//! When a request that failed is sent again, and how calls slow down after a throttle.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};

use super::Endpoint;
use super::transport::TransportError;

const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A call waits out so many throttles. That takes three minutes, and so outlasts a limit per minute.
const THROTTLES: u32 = 9;
/// A server that asks for a longer wait than this is not waited for.
const LONGEST_ASKED: Duration = Duration::from_secs(60 * THROTTLES as u64);
/// After a throttle, so many requests go one at a time.
const SLOW_REQUESTS: usize = 50;

/// What all calls of one model share.
#[derive(Default)]
pub(super) struct Pace {
    slow_for: AtomicUsize,
    turn: Mutex<()>,
}

/// The tries of one call.
pub(super) struct Tries<'a> {
    pace: &'a Pace,
    endpoint: &'a Endpoint,
    /// Kept while it waits, so that the other calls wait with it.
    turn: Option<MutexGuard<'a, ()>>,
    retries: u32,
    throttles: u32,
    has_timed_out: bool,
}

impl Pace {
    pub fn tries<'a>(&'a self, endpoint: &'a Endpoint) -> Tries<'a> {
        Tries { pace: self, endpoint, turn: None, retries: 0, throttles: 0, has_timed_out: false }
    }
}

impl Tries<'_> {
    /// Waits until a request may be sent.
    pub async fn ready(&mut self) {
        let (slow_for, less) = (&self.pace.slow_for, |left: usize| left.checked_sub(1));
        if slow_for.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less).is_ok()
            && self.turn.is_none()
        {
            self.turn = Some(self.pace.turn.lock().await);
        }
    }

    /// How long to wait before the same request is sent again, if that is worth doing.
    pub fn pause_after(&mut self, setback: &TransportError) -> Option<Duration> {
        let (may_pass, asked) = match setback {
            TransportError::Refused(refusal) if refusal.is_throttle() => {
                return self.pause_after_throttle(refusal.retry_after);
            }
            TransportError::Refused(refusal) => (refusal.may_pass(), refusal.retry_after),
            // A model that is too slow stays too slow, and each attempt may be billed.
            TransportError::TimedOut => (!std::mem::replace(&mut self.has_timed_out, true), None),
            TransportError::Broken(_) => (true, None),
            TransportError::Failed(_) => (false, None),
        };
        if !may_pass || self.retries >= self.endpoint.retries {
            return None;
        }
        self.retries += 1;
        Some(self.jittered(asked.unwrap_or(doubled(self.retries - 1))))
    }

    fn pause_after_throttle(&mut self, asked: Option<Duration>) -> Option<Duration> {
        self.pace.slow_for.store(SLOW_REQUESTS, Ordering::Relaxed);
        if self.throttles >= THROTTLES || asked > Some(LONGEST_ASKED) {
            return None;
        }
        self.throttles += 1;
        // A server may ask for a second each time, and still refuse for the whole minute.
        Some(self.jittered(doubled(self.throttles - 1).max(asked.unwrap_or_default())))
    }

    /// Calls that failed together should not return together.
    fn jittered(&self, least: Duration) -> Duration {
        let max = self.endpoint.max_retry_wait;
        let least = least.min(max);
        least.saturating_add(least.mul_f64(rand::random::<f64>() / 4.0)).min(max)
    }
}

fn doubled(times: u32) -> Duration {
    FIRST_WAIT.saturating_mul(2u32.saturating_pow(times))
}

#[cfg(test)]
mod tests {
    use reqwest::header::{HeaderMap, RETRY_AFTER};
    use serde_json::Value;

    use super::super::refusal::Refusal;
    use super::*;

    /// The seconds of each pause of a call that always gets this answer.
    fn pauses(status: u16, retry_after: Option<u32>) -> Vec<f64> {
        let headers = HeaderMap::from_iter(retry_after.map(|it| (RETRY_AFTER, it.into())));
        let setback = TransportError::Refused(Refusal::new(status, &headers, &Value::Null, ""));
        let (pace, endpoint) = (Pace::default(), Endpoint::new("http://127.0.0.1/v1", "m"));
        let mut tries = pace.tries(&endpoint);
        std::iter::from_fn(|| tries.pause_after(&setback)).map(|it| it.as_secs_f64()).collect()
    }

    #[test]
    fn pauses_after_a_failure_double_obey_the_server_and_are_capped() {
        let found = pauses(503, None);
        let fits = |(pause, least): (&f64, f64)| (least..=least * 1.25).contains(pause);
        assert!(found.len() == 4 && found.iter().zip([0.5, 1.0, 2.0, 4.0]).all(fits), "{found:?}");
        assert!(pauses(503, Some(7)).iter().zip([7.0; 4]).all(fits));
        assert_eq!(pauses(503, Some(u32::MAX)), [60.0; 4]);
    }

    #[test]
    fn a_throttle_is_waited_out_for_minutes_unless_it_says_that_it_lasts_longer() {
        for asked in [None, Some(1)] {
            let total: f64 = pauses(429, asked).iter().sum();
            assert!((180.0..210.0).contains(&total), "{total}");
        }
        assert!(pauses(429, Some(20))[0] >= 20.0);
        assert!(pauses(429, Some(500)).iter().sum::<f64>() >= 500.0);
        assert!(pauses(429, Some(3_600)).is_empty());
    }
}
