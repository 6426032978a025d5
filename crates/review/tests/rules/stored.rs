//! What a release stored must open, whole, in every later one. Add a sample for a new shape; never edit one.

use plori_review::{Event, ReviewRequest, ReviewResult, SessionState};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
struct Stored {
    request: ReviewRequest,
    result: ReviewResult,
    state: SessionState,
    events: Vec<Event>,
}

fn assert_holds(now: &Value, sample: &Value, path: &str) {
    match sample {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| assert_holds(&now[key], value, &format!("{path}.{key}")))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(n, item)| assert_holds(&now[n], item, &format!("{path}[{n}]")))
        }
        _ => assert_eq!(now, sample, "{path}"),
    }
}

#[test]
fn what_version_1_0_stored_opens_whole() {
    let sample: Value = serde_json::from_str(include_str!("stored/1.0.json")).unwrap();
    let opened: Stored = serde_json::from_value(sample.clone()).unwrap();
    assert_holds(&serde_json::to_value(opened).unwrap(), &sample, "");
}
