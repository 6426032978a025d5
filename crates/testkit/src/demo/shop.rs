//! The demo's repository, and a scripted reviewer for it.

use serde_json::{Value, json};

use crate::model::{ModelCall, ModelReply};

pub const PATH: &str = "cart.py";
pub const TITLE: &str = "Support percentage coupons";

pub const BEFORE: &str = r#"FREE_SHIPPING_FROM = 5000
SHIPPING = 499


def total(items):
    """The price in cents of (unit price, quantity) pairs, with shipping."""
    goods = sum(price * quantity for price, quantity in items)
    return goods + (0 if goods >= FREE_SHIPPING_FROM else SHIPPING)
"#;

pub const WITH_BUG: &str = r#"FREE_SHIPPING_FROM = 5000
SHIPPING = 499


def total(items, percent_off=0):
    """The price in cents of (unit price, quantity) pairs, with shipping."""
    goods = sum(discounted(price, percent_off) for price, quantity in items)
    return goods + (0 if goods >= FREE_SHIPPING_FROM else SHIPPING)


def discounted(cents, percent_off):
    return cents - cents * percent_off // 100
"#;

pub const BUGGY_LINE: &str = "    goods = sum(discounted(price, percent_off) for price, quantity in items)";
const FIXED_LINE: &str = "    goods = sum(discounted(price * quantity, percent_off) for price, quantity in items)";
const REPRODUCER: &str = "python3 -c 'from cart import total; got = total([(1000, 3)]); assert got == 3499, got'";

pub fn with_fix() -> String {
    WITH_BUG.replace(BUGGY_LINE, FIXED_LINE)
}

pub fn finding() -> Value {
    json!({
        "path": PATH,
        "line": 7,
        "quote": BUGGY_LINE,
        "severity": "high",
        "confidence": "high",
        "title": "The total ignores quantities",
        "body": "Each line is now charged once whatever its quantity, so three items at $10.00 cost $14.99 with \
                 shipping instead of $34.99.",
        "suggestion": FIXED_LINE,
        "repro": {"command": REPRODUCER},
    })
}

/// Reads the file as the reviewer or the judge, and answers by whether the bug is still in it.
pub fn reviewer(call: &ModelCall) -> ModelReply {
    let has_bug = call.tool_results().first().is_some_and(|file| file.contains(BUGGY_LINE.trim()));
    match (call.turn(), call.is_judge(), has_bug) {
        (0, ..) => ModelReply::call("read_file", json!({"path": PATH})),
        (_, true, true) => ModelReply::confirm(),
        (_, true, false) => ModelReply::reject("The quantity is multiplied in again."),
        (1, false, true) => ModelReply::call("run", json!({"command": REPRODUCER})),
        (_, false, true) => ModelReply::review(json!([finding()])),
        (_, false, false) => ModelReply::review(json!([])),
    }
}
