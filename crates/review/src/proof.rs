use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::CommitId;
use crate::request::null_as_default;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The service saw the reproducer fail on the head, and pass on the merge base or with the suggestion.
    Reproduced,
    /// Followed through the code and confirmed by the judge, but no run proves it.
    Traced,
}

/// A command that exits 0 when the code behaves correctly.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Reproducer {
    pub command: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub files: Vec<ReproFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReproFile {
    pub path: String,
    pub content: String,
}

/// A reproducer and what it did on each revision when the service ran it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Proof {
    pub repro: Reproducer,
    pub trials: Vec<Trial>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Trial {
    pub revision: Revision,
    pub commit: CommitId,
    pub outcome: TrialOutcome,
    pub exit_code: Option<i32>,
    pub output: String,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Revision {
    MergeBase,
    Head,
    HeadWithSuggestion,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrialOutcome {
    Passed,
    Failed,
    /// Two runs on one revision disagreed.
    Unsteady,
    /// Failed set-up, a killed process, or exit 126 or 127.
    CannotStart,
}

impl Reproducer {
    /// A shell script that writes the files and runs the command, to paste at the root of a checkout.
    pub fn script(&self) -> String {
        let mut script = String::new();
        for file in &self.files {
            if let Some((folder, _)) = file.path.rsplit_once('/') {
                script += &format!("mkdir -p -- {}\n", shell_word(folder));
            }
            let mut delimiter = String::from("EOF");
            while file.content.lines().any(|line| line == delimiter) {
                delimiter.push('_');
            }
            let line_end = if file.content.ends_with('\n') || file.content.is_empty() { "" } else { "\n" };
            script +=
                &format!("cat > {} <<'{delimiter}'\n{}{line_end}{delimiter}\n", shell_word(&file.path), file.content);
        }
        script + self.command.trim()
    }
}

fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Revision {
    pub fn label(self) -> &'static str {
        match self {
            Self::MergeBase => "Before the change",
            Self::Head => "After the change",
            Self::HeadWithSuggestion => "With the suggested fix",
        }
    }
}

impl TrialOutcome {
    pub fn label(self) -> &'static str {
        match self {
            Self::Passed => "passes",
            Self::Failed => "fails",
            Self::Unsteady => "is unsteady",
            Self::CannotStart => "cannot start",
        }
    }
}
