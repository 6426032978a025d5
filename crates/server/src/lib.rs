//! The API, sign-in and dashboard.
