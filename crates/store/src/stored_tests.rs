//! The JSON that a release stored must open in every later one. Add a sample for a new shape; never edit one.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{FeedEvent, Order, WorkflowJob};

fn assert_opens_whole<T: Serialize + DeserializeOwned>(sample: Value) {
    let opened = json!(serde_json::from_value::<T>(sample.clone()).unwrap());
    // The review crate has the request's own sample.
    for (field, value) in sample.as_object().unwrap().iter().filter(|(field, _)| *field != "request") {
        assert_eq!(&opened[field], value, "{field}");
    }
}

#[test]
fn what_version_1_0_stored_opens_whole() {
    assert_opens_whole::<Order>(json!({
        "request": {"repository": "octo/shop", "base_sha": "a".repeat(40), "head_sha": "b".repeat(40)},
        "base_is_parent": false, "head_trusted": true, "time_limit_seconds": 1800, "token_limit": 2_000_000,
        "claim_url": "https://review.example.com/claim", "free_runs_left": 2, "public_url": "https://review.example.com",
    }));
    assert_opens_whole::<WorkflowJob>(json!({"event": "pull_request", "actor": "dev", "actor_id": 7, "rerun": true}));
    for event in [
        json!({"type": "RUN_STARTED"}),
        json!({"type": "STEP_STARTED", "stepName": "review"}),
        json!({"type": "TEXT_MESSAGE_CONTENT", "delta": "No actionable findings."}),
        json!({"type": "RUN_FINISHED"}),
        json!({"type": "RUN_ERROR", "message": "It was stopped.", "cause": "user_stop"}),
    ] {
        assert_opens_whole::<FeedEvent>(event);
    }
}
