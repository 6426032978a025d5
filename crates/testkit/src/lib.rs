//! A local GitHub, a scripted model, a job runner and the demo.

pub mod github;
pub mod repo;
