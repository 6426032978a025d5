//! Failures that a test orders in advance.

use axum::response::Response;
use time::OffsetDateTime;
use tokio_util::sync::CancellationToken;

use super::http::{Request, refuse, with_header};

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// 403 for a missing permission.
    Forbidden,
    /// 403 for a secondary rate limit, with `Retry-After` in seconds.
    RateLimited {
        retry_after: u32,
    },
    /// The same limit as a 429.
    TooManyRequests {
        retry_after: u32,
    },
    /// 403 for the primary rate limit, which resets in that many seconds.
    QuotaSpent {
        reset_in: u32,
    },
    Status(u16),
    /// The request takes effect, and then the client gets a 502.
    LostReply,
    /// No answer until the faults are cleared.
    Stall,
}

#[derive(Default)]
pub(super) struct Faults {
    pending: Vec<Pending>,
    cleared: CancellationToken,
}

struct Pending {
    target: String,
    times: usize,
    fault: Fault,
}

impl Faults {
    pub fn add(&mut self, target: &str, times: usize, fault: Fault) {
        self.pending.push(Pending { target: target.into(), times, fault });
    }

    pub fn clear(&mut self) {
        std::mem::take(self).cleared.cancel();
    }

    /// The fault for this request, with the signal that ends a stall.
    pub fn take(&mut self, request: &Request) -> Option<(Fault, CancellationToken)> {
        let pending = self.pending.iter_mut().find(|pending| pending.times > 0 && request.matches(&pending.target))?;
        pending.times -= 1;
        Some((pending.fault, self.cleared.clone()))
    }
}

impl Fault {
    /// Answers in place of `handler`, or around it.
    pub(super) async fn apply(self, cleared: CancellationToken, handler: impl Future<Output = Response>) -> Response {
        let secondary_limit = |status, seconds| {
            with_header(*refuse(status, "You have exceeded a secondary rate limit."), "retry-after", seconds)
        };
        match self {
            Self::Forbidden => *refuse(403, "Resource not accessible by integration"),
            Self::RateLimited { retry_after } => secondary_limit(403, retry_after),
            Self::TooManyRequests { retry_after } => secondary_limit(429, retry_after),
            Self::QuotaSpent { reset_in } => {
                let response = *refuse(403, "API rate limit exceeded for installation.");
                let reset = OffsetDateTime::now_utc().unix_timestamp() + i64::from(reset_in);
                with_header(with_header(response, "x-ratelimit-remaining", 0), "x-ratelimit-reset", reset)
            }
            Self::Status(status) => *refuse(status, "Injected failure"),
            Self::LostReply => {
                handler.await;
                *refuse(502, "Server Error")
            }
            Self::Stall => {
                cleared.cancelled().await;
                handler.await
            }
        }
    }
}
