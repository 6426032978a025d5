//! Layers the inputs over the settings file over the defaults.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::values::SettingValue;
use super::{BotPolicy, CONFIG_FILE_KEY, DEFAULT_CONFIG_FILE, REFERENCE, RepoPath, Settings};
use crate::text::clip;
use crate::{Failure, FailureCode};

const MAX_FILE_BYTES: usize = 256 * 1024;

#[derive(Debug, Default)]
pub struct Loaded {
    pub settings: Settings,
    /// Mistakes that do not stop a review.
    pub notices: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(String);

impl From<SettingsError> for Failure {
    fn from(error: SettingsError) -> Self {
        Self::new(FailureCode::InvalidSettings, error.0)
    }
}

/// Where the settings file is.
pub fn config_file(inputs: &BTreeMap<String, Value>) -> Result<String, SettingsError> {
    let Some(value) = inputs.get(CONFIG_FILE_KEY).filter(|value| !is_blank(value)) else {
        return Ok(DEFAULT_CONFIG_FILE.into());
    };
    let path = RepoPath::parse(value);
    path.map(|path| path.0)
        .map_err(|expected| SettingsError(format!("The input {CONFIG_FILE_KEY} must be {expected}.")))
}

/// `file` is the content of the settings file at `path`, and is empty if there is none.
pub fn load(path: &str, file: &[u8], inputs: &BTreeMap<String, Value>) -> Result<Loaded, SettingsError> {
    let mut loaded = Loaded::default();
    for (key, value) in read_entries(path, file)? {
        loaded.apply(&format!("{path}, line {}", key.referenced.line()), &key.value, &value)?;
    }
    for (key, value) in inputs.iter().filter(|(key, _)| *key != CONFIG_FILE_KEY) {
        loaded.apply("Inputs", key, value)?;
    }
    if loaded.settings.bot_review_policy == BotPolicy::Unrecognised {
        let warning = "Warning: bot-review-policy must be all, none or allowlist. Until it is, bots are skipped.";
        loaded.notices.push(warning.into());
    }
    Ok(loaded)
}

impl Loaded {
    fn apply(&mut self, place: &str, key: &str, value: &Value) -> Result<(), SettingsError> {
        let is_known = REFERENCE.iter().any(|(known, ..)| *known == key);
        if is_known && is_blank(value) {
            return Ok(());
        }
        match self.settings.set(key, value) {
            Some(parsed) => parsed.map_err(|expected| SettingsError(format!("{place}: {key} must be {expected}."))),
            None => {
                self.notices.push(unknown_key_notice(place, &clip(key, 60)));
                Ok(())
            }
        }
    }
}

fn unknown_key_notice(place: &str, key: &str) -> String {
    if key == CONFIG_FILE_KEY {
        return format!("{place}: {key} was ignored, because only an input can give it.");
    }
    let likeness = |known: &&str| strsim::normalized_damerau_levenshtein(&key.to_lowercase(), known);
    let keys = REFERENCE.iter().map(|(known, ..)| *known);
    let nearest = keys.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
    format!("{place}: {key} is not a setting and was ignored. Did you mean {nearest}?")
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn read_entries(path: &str, file: &[u8]) -> Result<Vec<(Spanned<String>, Value)>, SettingsError> {
    if file.len() > MAX_FILE_BYTES {
        return Err(SettingsError(format!("{path} is larger than the limit of {} KB.", MAX_FILE_BYTES / 1024)));
    }
    let text = String::from_utf8_lossy(file);
    if text.contains('\0') {
        return Err(SettingsError(format!("{path}, line 1: the file is not UTF-8 text. Save it as UTF-8.")));
    }
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    match serde_saphyr::from_str_with_options::<Option<Entries>>(&text, options) {
        Ok(entries) => Ok(entries.map(|entries| entries.0).unwrap_or_default()),
        Err(error) => {
            let line = error.location().map_or(1, |location| location.line());
            Err(SettingsError(format!("{path}, line {line}: this is not valid YAML settings ({error}).")))
        }
    }
}

struct Entries(Vec<(Spanned<String>, Value)>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("lines of `key: value`")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<Spanned<String>>()? {
            let value = if key.value == "env" {
                // Read as strings, so that a version such as 3.10 does not become the number 3.1.
                let variables: Option<BTreeMap<String, Option<String>>> = map.next_value()?;
                variables.into_iter().flatten().map(|(name, value)| (name, value.unwrap_or_default())).collect()
            } else {
                map.next_value()?
            };
            self.0.push((key, value));
        }
        Ok(self)
    }
}
