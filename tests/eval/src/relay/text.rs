//! What request and reply files look like.

use anyhow::{Context, Result};
use plori_testkit::model::{ModelCall, Role};
use serde_json::Value;

const CALL: &str = "@call ";

/// The first request whole; after that, only what came since the model last spoke.
pub fn request(call: &ModelCall) -> String {
    let mut text = String::new();
    let mut section = |heading: &str, body: &str| text += &format!("===== {heading} =====\n{}\n\n", body.trim_end());
    let last_spoken = call.messages.iter().rposition(|message| message.role == Role::Assistant);
    if last_spoken.is_none() {
        section("SYSTEM", &call.system);
        for (name, tool) in call.tools.iter().zip(call.body["tools"].as_array().into_iter().flatten()) {
            let description = tool["function"]["description"].as_str().unwrap_or_default();
            section(&format!("TOOL {name}"), &format!("{description}\nArguments: {}", tool["function"]["parameters"]));
        }
    }
    let calls = last_spoken.map_or(&[][..], |place| &call.messages[place].calls);
    for message in &call.messages[last_spoken.map_or(0, |place| place + 1)..] {
        match calls.iter().position(|asked| Some(&asked.id) == message.answers.as_ref()) {
            Some(place) => section(&format!("RESULT OF CALL {} ({})", place + 1, calls[place].name), &message.text),
            None => section("USER", &message.text),
        }
    }
    text
}

/// A reply's text, and then its calls: each a line that starts `@call NAME`, followed by its JSON arguments.
pub fn parse_reply(reply: &str) -> Result<(&str, Vec<(&str, Value)>)> {
    let starts: Vec<_> = reply
        .match_indices(CALL)
        .map(|(start, _)| start)
        .filter(|&start| start == 0 || reply[..start].ends_with('\n'))
        .collect();
    let ends = starts.iter().skip(1).copied().chain([reply.len()]);
    let calls = starts.iter().zip(ends).map(|(start, end)| {
        let call = reply[start + CALL.len()..end].trim();
        let (name, arguments) = call.split_once(char::is_whitespace).unwrap_or((call, "{}"));
        Ok((name, serde_json::from_str(arguments).with_context(|| format!("the arguments of {name} are not JSON"))?))
    });
    let calls = calls.collect::<Result<_>>()?;
    Ok((reply[..starts.first().copied().unwrap_or(reply.len())].trim(), calls))
}
