//! Numbers and times as people read them.

use std::borrow::Borrow;

use askama::filters::Safe;
use time::format_description::well_known::Rfc3339;
use time::macros::format_description;
use time::{Date, OffsetDateTime};

/// `1,234,567`.
pub(crate) fn number(value: impl ToString) -> String {
    let digits = value.to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `1 finding`, `2 findings`.
pub(crate) fn count(value: impl ToString, noun: &str) -> String {
    let number = number(value);
    let ending = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// A count that a provider did not give is unknown, not zero.
pub(crate) fn tokens(value: impl Borrow<Option<u64>>) -> String {
    value.borrow().map_or_else(|| "unknown".to_owned(), number)
}

pub(crate) fn duration(milliseconds: impl Borrow<u64>) -> String {
    match *milliseconds.borrow() {
        ms @ ..1000 => format!("{ms} ms"),
        ms @ ..60_000 => format!("{}.{} s", ms / 1000, ms % 1000 / 100),
        ms => format!("{} min {} s", ms / 60_000, ms % 60_000 / 1000),
    }
}

pub(crate) fn between(from: &OffsetDateTime, to: &OffsetDateTime) -> String {
    duration(u64::try_from((*to - *from).whole_milliseconds()).unwrap_or(0))
}

pub(crate) fn day(date: impl Borrow<Date>) -> String {
    date.borrow().format(format_description!("[day padding:none] [month repr:short] [year]")).unwrap_or_default()
}

/// A `<time>` element that says how long ago `moment` was.
pub(crate) fn ago(moment: impl Borrow<OffsetDateTime>) -> Safe<String> {
    let moment = moment.borrow().truncate_to_second();
    let words = match (OffsetDateTime::now_utc() - moment).whole_minutes() {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => count(minutes, "minute") + " ago",
        minutes @ ..1440 => count(minutes / 60, "hour") + " ago",
        minutes @ ..43_200 => count(minutes / 1440, "day") + " ago",
        _ => day(moment.date()),
    };
    let exact = moment.format(&Rfc3339).unwrap_or_default();
    Safe(format!(r#"<time datetime="{exact}" title="{exact}">{words}</time>"#))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_nouns_agree() {
        assert_eq!([0, 999, 1000, 1_234_567].map(number), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([0, 1, 1001].map(|n| count(n, "run")), ["0 runs", "1 run", "1,001 runs"]);
        assert_eq!([tokens(None), tokens(Some(0))], ["unknown", "0"]);
    }

    #[test]
    fn durations_change_unit_at_their_boundaries() {
        assert_eq!([999, 1000, 59_999, 60_000].map(duration), ["999 ms", "1.0 s", "59.9 s", "1 min 0 s"]);
    }
}
