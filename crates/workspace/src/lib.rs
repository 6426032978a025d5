//! A repository's disk: mirror, checkouts, set-up, search and symbols.

mod attributes;
mod backfill;
mod changes;
mod disks;
mod error;
mod fetch;
mod files;
mod git;
mod lab;
mod limits;
mod local;
mod mirror;
mod paths;
mod pool;
mod remote;
mod search;
mod symbols;
mod workspace;

pub use disks::Disks;
pub use error::Error;
pub use lab::{Exit, Kill, Lab, LabError, LabPlan, Output, SetupReport, Shell, is_writable_path};
pub use limits::Limits;
pub use local::{Base, Checkout, Work};
pub use remote::Remote;
pub use search::{Hit, Matches};
pub use symbols::{OutsideUse, Symbol};
pub use workspace::Workspace;

/// Property tests try the same inputs on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
