//! Claims, accounts, the dashboard and the operator's commands, against the real binary.

mod access;
mod accounts;
mod admin;
mod browser;
mod claims;
mod repositories;
mod routes;
mod screenshots;
mod sign_in;
mod support;
