//! Model protocols, retries, the request budget and the usage ledger.

mod budget;
mod client;
mod conversation;
mod endpoint;
mod error;
mod explain;
mod fault;
mod ledger;
mod options;
mod parameters;
mod prices;
mod protocol;
mod provider;
#[cfg(test)]
mod provider_tests;
mod retry;
mod transport;
mod truncation;

pub use client::Client;
pub use conversation::{Conversation, Reply, Tool, ToolCall};
pub use endpoint::Endpoint;
pub use error::Error;
pub use ledger::Record;
pub use options::Options;
pub use protocol::Api;
