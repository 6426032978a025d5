//! The real Action, run as GitHub's runner would, against the real binary and the local GitHub.

mod commands;
mod comment;
mod demo;
mod dismissals;
mod events;
mod identity;
mod inline;
mod interruptions;
mod manifests;
mod outcomes;
mod pushes;
mod scene;
mod standalone;
mod workflows;
