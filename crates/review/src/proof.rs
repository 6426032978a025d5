use std::collections::BTreeSet;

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

impl Proof {
    pub fn trial(&self, revision: Revision) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.revision == revision)
    }

    pub fn outcome(&self, revision: Revision) -> Option<TrialOutcome> {
        self.trial(revision).map(|trial| trial.outcome)
    }

    /// The code behaves correctly on the head, by the finding's own test.
    pub fn refutes(&self) -> bool {
        self.outcome(Revision::Head) == Some(TrialOutcome::Passed)
    }

    pub fn fails_on_head(&self) -> bool {
        self.outcome(Revision::Head) == Some(TrialOutcome::Failed)
    }

    pub fn evidence(&self) -> Evidence {
        let passed_before = self.outcome(Revision::MergeBase) == Some(TrialOutcome::Passed);
        if self.verifies_fix() || (self.fails_on_head() && passed_before) {
            Evidence::Reproduced
        } else {
            Evidence::Traced
        }
    }

    pub fn verifies_fix(&self) -> bool {
        self.fails_on_head() && self.outcome(Revision::HeadWithSuggestion) == Some(TrialOutcome::Passed)
    }

    pub fn discredits_suggestion(&self) -> bool {
        self.outcome(Revision::HeadWithSuggestion).is_some_and(|outcome| outcome != TrialOutcome::Passed)
    }
}

impl Trial {
    /// Whether two runs ended the same way, whatever their timings, line numbers and temporary paths.
    pub fn ended_like(&self, other: &Self) -> bool {
        (self.outcome, self.exit_code) == (other.outcome, other.exit_code)
            && (self.outcome != TrialOutcome::Failed || complaints(&self.output) == complaints(&other.output))
    }
}

/// The words of the lines that report a failure, or of the last lines if none plainly does.
fn complaints(output: &str) -> BTreeSet<Vec<&str>> {
    const SIGNS: [&str; 6] = ["assert", "error", "exception", "expect", "fail", "panic"];
    let reports_failure = |line: &&str| {
        let line = line.to_ascii_lowercase();
        SIGNS.iter().any(|sign| line.contains(sign))
    };
    let mut lines: Vec<&str> = output.lines().filter(reports_failure).collect();
    if lines.is_empty() {
        lines = output.trim_end().lines().rev().take(3).collect();
    }
    let is_steady = |word: &&str| !word.contains(|c: char| c.is_ascii_digit() || c == '/');
    lines.into_iter().map(|line| line.split_whitespace().filter(is_steady).collect()).collect()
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
