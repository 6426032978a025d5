//! Checks that a finding's quote is where the model says, and corrects the place when it is plain what was meant.

use crate::text::{clip, one_line};
use crate::{Lines, Source};

/// How far from the given line a quote may be and still win over copies elsewhere.
const NEARBY: u32 = 20;

/// The lines that a finding is about. The error is for the model.
pub fn anchor(source: &Source, line: u32, end_line: Option<u32>, quote: &str) -> Result<Lines, String> {
    if quote.trim().is_empty() {
        return Err("quote is empty. Copy the code on those lines.".into());
    }
    let mut places = find_quote(source, quote);
    if places.is_empty() {
        places = find_quote(source, &without_gutter(quote));
    }
    let given = end_line.filter(|end| *end >= line).map(|end| line..=end);
    let contains = |outer: &Lines, inner: &Lines| outer.contains(inner.start()) && outer.contains(inner.end());
    if let Some(given) = given.clone().filter(|given| line >= 1 && *given.end() <= source.line_count())
        && places.iter().any(|place| contains(&given, place) || contains(place, &given))
    {
        return Ok(given);
    }
    let nearby: Vec<&Lines> = places.iter().filter(|place| place.start().abs_diff(line) <= NEARBY).collect();
    let place = match (places.iter().find(|place| *place.start() == line), &nearby[..], &places[..]) {
        (Some(place), ..) | (None, &[place], _) | (None, [], [place]) => place.clone(),
        (None, _, []) if line > source.line_count() => {
            return Err(format!("the quote is not in that file, which has {} lines.", source.line_count()));
        }
        (None, _, []) => {
            let actual = clip(source.line(line), 300);
            return Err(format!("the quote is not in that file. Line {line} is: {actual}"));
        }
        _ => {
            let starts: Vec<String> = places.iter().take(10).map(|place| place.start().to_string()).collect();
            return Err(format!("the quote is not at line {line} but at lines {}. Say which.", starts.join(", ")));
        }
    };
    // A longer range than its quote keeps its length, since a suggestion replaces all of it.
    let given_length = given.map_or(0, |given| given.end() - given.start());
    let end = place.start().saturating_add(given_length).clamp(*place.end(), source.line_count());
    Ok(*place.start()..=end)
}

/// Every place whose lines hold the quote's lines, ignoring white space.
fn find_quote(source: &Source, quote: &str) -> Vec<Lines> {
    let quoted: Vec<String> = quote.trim().lines().map(one_line).collect();
    if quoted.is_empty() {
        return Vec::new();
    }
    let lines: Vec<String> = source.numbered(1..=u32::MAX).map(|(_, text)| one_line(text)).collect();
    let holds = |(line, part): (&String, &String)| line.contains(part) && line.is_empty() == part.is_empty();
    let found = lines.windows(quoted.len()).zip(1..).filter(|(window, _)| window.iter().zip(&quoted).all(holds));
    found.map(|(_, start)| start..=start + quoted.len() as u32 - 1).collect()
}

/// Models often copy the line numbers and signs that they were shown.
fn without_gutter(quote: &str) -> String {
    let strip = |line: &str| {
        let rest = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches(' ');
        rest.strip_prefix(['+', '-', ':', '|']).unwrap_or(rest).to_owned()
    };
    quote.lines().map(strip).collect::<Vec<_>>().join("\n")
}
