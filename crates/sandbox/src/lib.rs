//! Runs one command in isolation, with limits and a controlled way out.
//!
//! A [`Session`] is a view of the files and a private network, which its commands share. Each command is a new
//! bubblewrap process in that view, with process ids of its own, so whatever it started ends with it.

mod config;
mod egress;
#[cfg(target_os = "linux")]
mod linux;
mod output;
mod removal;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::io;

pub use config::{Command, Isolation, Limits, SandboxConfig, Spec, Storage};
pub use egress::{Egress, InvalidEgress};
#[cfg(target_os = "linux")]
pub use linux::{Layer, Sandbox, Session};
pub use output::{Exit, Kill, Output};
pub use removal::remove_tree;
#[cfg(not(target_os = "linux"))]
pub use unsupported::{Layer, Sandbox, Session};

/// Where a session's [`Storage`] appears.
pub const WORKSPACE: &str = "/workspace";
/// The commands' home folder. Whoever fills the storage creates it.
pub const HOME: &str = "/workspace/home";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("commands cannot run here: the sandbox needs Linux")]
    Unsupported,
    /// The machine or the configuration is at fault. The text says how to fix it.
    #[error("{0}")]
    Unavailable(String),
    #[error("the command cannot be run: {0}")]
    BadCommand(&'static str),
    #[error("the sandbox is shutting down")]
    ShuttingDown,
    #[error("the sandbox could not {action}: {source}")]
    Io { action: String, source: io::Error },
}
