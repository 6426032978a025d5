//! The decisions of a review that need no I/O.

mod anchors;
mod bundles;
mod comment;
mod replies;
mod settings;
mod stored;
mod text;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn finding(line: u32, end_line: u32) -> plori_review::Finding {
    serde_json::from_value(serde_json::json!({
        "id": "a1b2c3", "path": "cart.py", "line": line, "end_line": end_line, "side": "new", "severity": "high",
        "confidence": "high", "title": "The discount is added", "body": "A coupon raises the total.", "suggestion": null,
        "evidence": "traced", "fix_verified": false, "state": "new", "proof": null, "excerpt": [],
    }))
    .unwrap()
}

fn source(text: &str) -> plori_review::Source {
    plori_review::Source::new(text.into())
}
