//! The types of settings. Each reads the form that YAML gives and the string that a workflow input gives.

use std::collections::BTreeMap;

use ignore::gitignore::GitignoreBuilder;
use serde_json::{Value, json};

use crate::is_repository_path;

pub(super) trait SettingValue: Sized {
    /// The error finishes the sentence "it must be ...".
    fn parse(value: &Value) -> Result<Self, String>;
    fn schema() -> Value;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Number<const MIN: u64, const MAX: u64 = 1_000_000_000>(pub u64);

/// A number of tokens, or `None` when turned off.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget(pub Option<u64>);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Temperature(pub f64);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Effort(pub String);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Names(pub Vec<String>);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Patterns(pub Vec<String>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepoPath(pub String);

/// Shell text. It is empty when turned off.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Script(pub String);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AgentMode {
    Auto,
    Off,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BotPolicy {
    All,
    None,
    Allowlist,
    /// A typing mistake here must not stop reviews of people's work, so it only skips bots.
    Unrecognised,
}

impl Names {
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|listed| listed.to_lowercase() == name.to_lowercase())
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

fn word(value: &Value) -> String {
    scalar(value).unwrap_or_default().to_ascii_lowercase()
}

fn is_off(value: &Value) -> bool {
    matches!(word(value).as_str(), "off" | "false" | "no")
}

/// A list, or one string that holds a JSON list or items between commas and line ends.
fn list(value: &Value) -> Option<Vec<String>> {
    let items: Vec<String> = match value {
        Value::Array(items) => items.iter().filter(|item| !item.is_null()).map(scalar).collect::<Option<_>>()?,
        _ => {
            let text = scalar(value)?;
            serde_json::from_str(&text).unwrap_or_else(|_| split_outside_braces(&text))
        }
    };
    Some(items.into_iter().filter(|item| !item.is_empty()).collect())
}

/// The comma in `*.{png,svg}` belongs to its pattern.
fn split_outside_braces(text: &str) -> Vec<String> {
    let mut in_braces = false;
    let is_separator = |c: char| {
        in_braces = c == '{' || (in_braces && c != '}');
        c == '\n' || (c == ',' && !in_braces)
    };
    text.split(is_separator).map(|item| item.trim().to_owned()).collect()
}

fn list_schema() -> Value {
    json!({"type": ["array", "string", "null"], "items": {"type": "string"}})
}

impl<T: SettingValue> SettingValue for Option<T> {
    fn parse(value: &Value) -> Result<Self, String> {
        T::parse(value).map(Some)
    }

    fn schema() -> Value {
        T::schema()
    }
}

impl SettingValue for bool {
    fn parse(value: &Value) -> Result<Self, String> {
        match word(value).as_str() {
            "true" | "on" | "yes" | "1" => Ok(true),
            "false" | "off" | "no" | "0" => Ok(false),
            _ => Err("true or false".into()),
        }
    }

    fn schema() -> Value {
        json!({"enum": [true, false, "true", "false", "on", "off", "yes", "no"]})
    }
}

impl<const MIN: u64, const MAX: u64> SettingValue for Number<MIN, MAX> {
    fn parse(value: &Value) -> Result<Self, String> {
        let number = word(value).replace('_', "").parse().ok().filter(|number| (MIN..=MAX).contains(number));
        number.map(Self).ok_or_else(|| format!("a whole number from {MIN} to {MAX}"))
    }

    fn schema() -> Value {
        json!({"type": ["integer", "string"], "minimum": MIN, "maximum": MAX, "pattern": "^[0-9_]+$"})
    }
}

impl SettingValue for Budget {
    fn parse(value: &Value) -> Result<Self, String> {
        if is_off(value) {
            return Ok(Self(None));
        }
        Number::<1>::parse(value).map(|number| Self(Some(number.0))).map_err(|expected| expected + ", or off")
    }

    fn schema() -> Value {
        json!({"anyOf": [Number::<1>::schema(), {"enum": ["off", false]}]})
    }
}

impl SettingValue for Temperature {
    fn parse(value: &Value) -> Result<Self, String> {
        let number = word(value).parse().ok().filter(|number| (0.0..=2.0).contains(number));
        number.map(Self).ok_or_else(|| "a number from 0 to 2".into())
    }

    fn schema() -> Value {
        json!({"type": ["number", "string"], "minimum": 0, "maximum": 2})
    }
}

impl SettingValue for Effort {
    fn parse(value: &Value) -> Result<Self, String> {
        let effort = if is_off(value) { "off".into() } else { word(value) };
        let is_word = (1..=20).contains(&effort.len()) && effort.bytes().all(|byte| byte.is_ascii_lowercase());
        is_word.then_some(Self(effort)).ok_or_else(|| "one word, such as low, medium, high or off".into())
    }

    fn schema() -> Value {
        json!({"type": ["string", "boolean"], "examples": ["off", "none", "minimal", "low", "medium", "high", "xhigh", "max"]})
    }
}

impl SettingValue for Names {
    fn parse(value: &Value) -> Result<Self, String> {
        list(value).map(Self).ok_or_else(|| "a list of names".into())
    }

    fn schema() -> Value {
        list_schema()
    }
}

impl SettingValue for Patterns {
    fn parse(value: &Value) -> Result<Self, String> {
        let patterns = list(value).ok_or("a list of gitignore patterns")?;
        let mut builder = GitignoreBuilder::new("");
        match patterns.iter().position(|pattern| builder.add_line(None, pattern).is_err()) {
            Some(index) => Err(format!("a list of gitignore patterns, and number {} is not one", index + 1)),
            None => Ok(Self(patterns)),
        }
    }

    fn schema() -> Value {
        list_schema()
    }
}

impl SettingValue for RepoPath {
    fn parse(value: &Value) -> Result<Self, String> {
        let path = scalar(value).map(|path| path.trim_start_matches("./").to_owned());
        path.filter(|path| is_repository_path(path)).map(Self).ok_or_else(|| "a path inside the repository".into())
    }

    fn schema() -> Value {
        json!({"type": "string"})
    }
}

/// Goes between a list's commands, as `set -e` alone lets `a && b` fail in `a`.
const STOP_ON_FAILURE: &str = "\n(exit $?)\n";

impl SettingValue for Script {
    fn parse(value: &Value) -> Result<Self, String> {
        if is_off(value) || word(value) == "none" {
            return Ok(Self(String::new()));
        }
        let script = match value {
            Value::Array(steps) => steps
                .iter()
                .map(scalar)
                .collect::<Option<Vec<_>>>()
                .map(|steps| format!("set -e\n{}", steps.join(STOP_ON_FAILURE))),
            _ => scalar(value),
        };
        let script = script.filter(|script| !script.contains('\0')).ok_or("a shell command or a list of them")?;
        Ok(Self(script.replace("\r\n", "\n")))
    }

    fn schema() -> Value {
        json!({"type": ["string", "array", "boolean"], "items": {"type": "string"}})
    }
}

impl SettingValue for BTreeMap<String, String> {
    fn parse(value: &Value) -> Result<Self, String> {
        let variables: Option<Self> = match value {
            Value::Object(map) => map
                .iter()
                .map(|(name, value)| Some((name.clone(), value.as_str().map(str::to_owned).or_else(|| scalar(value))?)))
                .collect(),
            Value::String(text) => serde_json::from_str(text).ok().or_else(|| {
                let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
                lines.map(|line| line.split_once('=').map(|(name, value)| (name.into(), value.into()))).collect()
            }),
            _ => None,
        };
        let is_variable = |(name, value): (&String, &String)| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !value.contains('\0')
        };
        variables
            .filter(|variables| variables.iter().all(is_variable))
            .ok_or_else(|| "variable names with their values (as an input, one NAME=value on each line)".into())
    }

    fn schema() -> Value {
        json!({
            "type": ["object", "null"],
            "propertyNames": {"pattern": "^[A-Za-z_][A-Za-z0-9_]*$"},
            "additionalProperties": {"type": ["string", "number", "boolean", "null"]},
        })
    }
}

impl SettingValue for AgentMode {
    fn parse(value: &Value) -> Result<Self, String> {
        match word(value).as_str() {
            "auto" | "on" | "true" => Ok(Self::Auto),
            _ if is_off(value) => Ok(Self::Off),
            _ => Err("auto or off".into()),
        }
    }

    fn schema() -> Value {
        json!({"enum": ["auto", "on", "off", true, false]})
    }
}

impl SettingValue for BotPolicy {
    fn parse(value: &Value) -> Result<Self, String> {
        Ok(match word(value).as_str() {
            "all" => Self::All,
            "none" => Self::None,
            "allowlist" => Self::Allowlist,
            _ => Self::Unrecognised,
        })
    }

    fn schema() -> Value {
        json!({"enum": ["all", "none", "allowlist"]})
    }
}
