//! Whole reviews on real Git and the real sandbox, with a scripted model.

mod commands;
mod diffs;
mod harness;
mod large;
mod next_push;
mod proofs;
mod replies;
mod settings;
mod tools;
