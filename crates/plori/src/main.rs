//! A pull request reviewer that proves its findings.

fn main() {}
