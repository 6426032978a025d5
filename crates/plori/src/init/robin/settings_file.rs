//! Makes Plori's settings file from Robin's file, its inputs and its defaults. Comments carry over.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::anyhow;
use plori_review::settings::{self, DEFAULT_CONFIG_FILE};
use plori_review::workflow::scalar;

use crate::init::changes::Changes;

const ROBINS_FILE: &str = ".github/robin.yml";
/// Where Robin's default is not Plori's.
const ROBINS_DEFAULTS: [(&str, &str); 2] = [("request-changes", "true"), ("review-on-synchronize", "false")];
/// Robin lets its file win over these inputs when they have their default values.
const YIELDING_INPUTS: [(&str, &str); 2] = [("max-comments", "15"), ("max-diff-size", "50000")];

pub fn convert(
    robins_file: Option<&str>,
    mut inputs: BTreeMap<String, String>,
    changes: &mut Changes,
) -> anyhow::Result<()> {
    let robins_file = robins_file.unwrap_or(ROBINS_FILE);
    let robins = changes.read(robins_file)?.unwrap_or_default();
    inputs.retain(|name, value| !YIELDING_INPUTS.contains(&(name, value)));

    let existing = changes.read(DEFAULT_CONFIG_FILE)?.unwrap_or_default();
    let mut text = existing.lines().map(|line| format!("{line}\n")).collect::<String>();
    let mut is_overridden = false;
    for line in robins.lines() {
        if let Some(key) = key_of(line) {
            is_overridden = has_key(&existing, key) || inputs.contains_key(key);
        }
        let is_remark = line.trim().is_empty() || line.trim().starts_with('#') || line.starts_with("---");
        let is_wanted = if is_remark { existing.is_empty() } else { !is_overridden };
        if is_wanted {
            writeln!(text, "{}", with_quoted_pattern(line))?;
        }
    }
    for (name, value) in &inputs {
        let is_plain = value.parse::<bool>().is_ok() || value.parse::<f64>().is_ok();
        if !has_key(&text, name) {
            writeln!(text, "{name}: {}", if is_plain { value.clone() } else { scalar(value) })?;
        }
    }
    for (name, value) in ROBINS_DEFAULTS {
        if !has_key(&text, name) {
            writeln!(text, "{name}: {value} # as with Robin")?;
        }
    }

    let loaded = settings::load(DEFAULT_CONFIG_FILE, text.as_bytes(), &BTreeMap::new()).map_err(|error| {
        anyhow!("Robin's settings ({robins_file} and its inputs) do not convert, so nothing was changed. {error}")
    })?;
    loaded.notices.into_iter().for_each(|notice| changes.note(notice));
    if !loaded.settings.review_on_synchronize {
        changes.note(
            "As with Robin, pushes are not reviewed. Plori reviews only what a push changed: to have that, set \
             review-on-synchronize to true and list `synchronize` in the workflow's types.",
        );
    }
    changes.update(DEFAULT_CONFIG_FILE, &text)
}

/// The top-level key that a line starts.
fn key_of(line: &str) -> Option<&str> {
    line.split_once(':')
        .filter(|_| !line.starts_with([' ', '\t', '#', '-']))
        .map(|(key, _)| key.trim().trim_matches(['"', '\'']))
}

fn has_key(text: &str, key: &str) -> bool {
    text.lines().any(|line| key_of(line) == Some(key))
}

/// Robin reads its file line by line, so it accepts a bare `- **/dist/**`, which YAML takes for an alias.
fn with_quoted_pattern(line: &str) -> String {
    match line.split_once("- ") {
        Some((indent, item)) if indent.trim().is_empty() && item.trim_start().starts_with(['*', '!']) => {
            let pattern = item.split(" #").next().unwrap_or(item);
            format!("{indent}- {}{}", scalar(pattern.trim()), &item[pattern.len()..])
        }
        _ => line.into(),
    }
}
