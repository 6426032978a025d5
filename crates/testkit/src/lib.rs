//! A local GitHub, a scripted model, a job runner and the demo.

pub mod api;
pub mod demo;
pub mod github;
pub mod job;
pub mod model;
pub mod mutation;
pub mod postgres;
pub mod process;
pub mod repo;
pub mod service;
pub mod wait;
