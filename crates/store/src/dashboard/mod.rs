//! What the dashboard and the operator's commands read and write.

mod account;
mod history;
mod operator;
mod reports;
mod repository;
mod sign_in;

pub use account::{AccountSettings, ListedKey};
pub use history::{RunEnding, RunFilter, RunRow, TranscriptEntry};
pub use operator::{AccountLimits, AccountRow, BlockedOwner};
pub use reports::{Cohort, DayUsage};
pub use repository::{Member, Repository, Role};
pub use sign_in::{Account, LOGIN_LINK_LIFE, SESSION_LIFE};
