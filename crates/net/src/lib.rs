//! The outbound HTTP client, its guard against private addresses, and the GitHub calls.
