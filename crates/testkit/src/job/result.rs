//! What a step left behind, read as the runner reads it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use tempfile::TempDir;

#[derive(Debug)]
pub struct StepResult {
    pub passed: bool,
    pub outputs: BTreeMap<String, String>,
    pub log: String,
    pub summary: String,
    /// Outputs can name files in it.
    pub(super) _folder: TempDir,
}

impl StepResult {
    /// Empty if it was not set.
    pub fn output(&self, name: &str) -> &str {
        self.outputs.get(name).map_or("", String::as_str)
    }

    /// The output as another job gets it. Besides real secrets, GitHub masks these shapes and drops what holds them.
    pub fn job_output(&self, name: &str) -> &str {
        static MASKS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\b(Bearer\s+|(?i:password|pwd)=|eyJhbGciOi)[^\s'";]|://[^\s/:@]+:[^\s/@]*@"#).unwrap()
        });
        Some(self.output(name)).filter(|value| !MASKS.is_match(value)).unwrap_or_default()
    }

    /// The name and data of everything in the log that the runner would obey.
    pub fn commands(&self) -> Vec<(&str, &str)> {
        let lines = self.log.split(['\n', '\r']);
        lines
            .filter_map(|line| {
                let command = line.trim_start().strip_prefix("::").and_then(|rest| rest.split_once("::"));
                command.or_else(|| line.split_once("##[")?.1.split_once(']'))
            })
            .collect()
    }

    /// The messages of one level: `error`, `warning` or `notice`.
    pub fn annotations(&self, level: &str) -> Vec<&str> {
        self.commands().into_iter().filter(|(name, _)| *name == level).map(|(_, message)| message).collect()
    }

    /// GitHub does not hand an output that holds a secret to the next job.
    pub fn drop_outputs_with(&mut self, secret: &str) {
        self.outputs.retain(|_, value| !value.contains(secret));
    }

    #[track_caller]
    pub fn assert_passed(&self) -> &Self {
        assert!(self.passed, "the step failed:\n{}", self.log);
        self
    }

    #[track_caller]
    pub fn assert_outcome(&self, outcome: &str) -> &Self {
        let passes = !["failed", "cancelled"].contains(&outcome);
        assert_eq!((self.output("outcome"), self.passed), (outcome, passes), "{}", self.log);
        self
    }
}

/// A file of `name<<delimiter` blocks. A later value replaces an earlier one.
pub(super) fn parse_values(text: &str) -> BTreeMap<String, String> {
    let mut values = BTreeMap::new();
    let mut lines = text.split_terminator('\n');
    while let Some(line) = lines.next() {
        let (name, delimiter) = line.split_once("<<").unwrap_or_else(|| panic!("not the start of a value: {line}"));
        let value: Vec<_> = lines.by_ref().take_while(|line| *line != delimiter).collect();
        values.insert(name.into(), value.join("\n"));
    }
    values
}
