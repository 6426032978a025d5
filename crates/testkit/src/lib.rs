//! A local GitHub, a scripted model, a job runner and the demo.

pub mod github;
pub mod repo;
pub mod postgres;
pub mod process;
pub mod service;
pub mod wait;
