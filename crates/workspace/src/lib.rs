//! A repository's disk: mirror, checkouts, set-up, search and symbols.
