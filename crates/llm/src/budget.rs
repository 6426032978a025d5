//! The budget of one request, and that of a whole run.

use tokio::sync::watch;

use crate::Error;

/// With room for less than this, no useful reply can come.
const SMALLEST_OUTPUT_CAP: u64 = 256;

pub(crate) fn estimated_tokens(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(3)
}

/// The most bytes for which `ceil(bytes / 3) + ceil(budget / 16) + output_cap <= budget`.
pub(crate) fn largest_request(budget: u64, output_cap: u64) -> usize {
    let tokens = (budget - budget.div_ceil(16)).saturating_sub(output_cap);
    usize::try_from(tokens.saturating_mul(3)).unwrap_or(usize::MAX)
}

/// Each request sets aside the most that it could cost, so parallel conversations cannot overspend between them.
pub(crate) struct RunBudget {
    total: u64,
    balance: watch::Sender<Balance>,
}

#[derive(Default)]
struct Balance {
    spent: u64,
    reserved: u64,
}

pub(crate) struct Reservation<'a> {
    budget: &'a RunBudget,
    reserved: u64,
    /// Less than was asked for when the budget is nearly spent.
    pub output: u64,
    /// What is spent when this is dropped.
    pub charge: u64,
}

impl RunBudget {
    pub(crate) fn new(total: u64) -> Self {
        Self { total, balance: watch::Sender::default() }
    }

    pub(crate) fn left(&self) -> u64 {
        self.total.saturating_sub(self.balance.borrow().spent)
    }

    pub(crate) fn exhausted(&self) -> Error {
        Error::RunBudget { budget: self.total }
    }

    /// Waits while only other requests' reservations stand in the way, since they usually spend far less.
    pub(crate) async fn reserve(&self, input: u64, wanted_output: u64) -> Result<Reservation<'_>, Error> {
        let mut settled = self.balance.subscribe();
        loop {
            let mut decision = None;
            self.balance.send_if_modified(|balance| {
                let left = self.total.saturating_sub(balance.spent);
                let output = wanted_output.min(left.saturating_sub(balance.reserved).saturating_sub(input));
                if left < input + wanted_output.min(SMALLEST_OUTPUT_CAP) {
                    decision = Some(Err(self.exhausted()));
                } else if output == wanted_output || balance.reserved == 0 {
                    balance.reserved += input + output;
                    decision = Some(Ok(Reservation { budget: self, reserved: input + output, output, charge: 0 }));
                }
                false
            });
            match decision {
                Some(decision) => return decision,
                None => settled.changed().await.expect("the sender is in self"),
            }
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.budget.balance.send_modify(|balance| {
            balance.reserved -= self.reserved;
            balance.spent = balance.spent.saturating_add(self.charge);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_request_is_the_last_that_meets_the_formula() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let budget = random.u64(100..300_000);
            let cap = random.u64(1..budget / 2);
            let fits = |bytes: usize| estimated_tokens(bytes) + budget.div_ceil(16) + cap <= budget;
            let largest = largest_request(budget, cap);
            assert!(fits(largest) && !fits(largest + 1), "{budget} {cap}");
        }
        assert_eq!(largest_request(1, 1), 0);
        assert_eq!(largest_request(u64::MAX, 1), usize::MAX);
    }
}
