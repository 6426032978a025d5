use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::diff::Line;
use crate::{Evidence, Lines, Proof};

/// A confirmed defect. `title`, `body` and `suggestion` are the model's raw text: escape them for each destination.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// Given once, and kept through edits and renames.
    pub id: String,
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    pub side: Side,
    pub severity: Severity,
    pub confidence: Confidence,
    pub title: String,
    /// Markdown.
    pub body: String,
    /// Replacement for lines `line` to `end_line`. Null if it left the reproducer failing.
    pub suggestion: Option<String>,
    pub evidence: Evidence,
    pub fix_verified: bool,
    pub state: FindingState,
    pub proof: Option<Proof>,
    /// The diff around it, so that a page can show it without the repository.
    pub excerpt: Vec<Line>,
}

/// Whether a line number counts in the head or, for removed code, in the merge base.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    #[default]
    New,
    Old,
}

/// Sorts worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    High,
    Medium,
    Low,
    Suggestion,
}

/// Sorts surest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    High,
    Medium,
    Low,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingState {
    New,
    Open,
    Fixed,
    Dismissed,
}

impl Finding {
    pub fn is_open(&self) -> bool {
        matches!(self.state, FindingState::New | FindingState::Open)
    }

    pub fn lines(&self) -> Lines {
        self.line..=self.end_line
    }

    /// `path:line` or `path:line-end`.
    pub fn place(&self) -> String {
        let end = if self.end_line > self.line { format!("-{}", self.end_line) } else { String::new() };
        format!("{}:{}{end}", self.path, self.line)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        (&self.path, self.side) == (&other.path, other.side)
            && self.line <= other.end_line
            && other.line <= self.end_line
    }

    /// Sorts worst first, and open findings before closed ones.
    pub fn rank(&self) -> (bool, Severity, Evidence, Confidence, &str, u32) {
        (!self.is_open(), self.severity, self.evidence, self.confidence, &self.path, self.line)
    }

    /// Takes the evidence that `proof` supports, and drops a suggestion that did not make the reproducer pass.
    pub fn apply_proof(&mut self, proof: Proof) {
        self.evidence = proof.evidence();
        self.fix_verified = proof.verifies_fix();
        if proof.discredits_suggestion() {
            self.suggestion = None;
        }
        self.proof = Some(proof);
    }

    /// Whether `line` is one of the lines that this finding is about.
    pub fn covers(&self, line: &Line) -> bool {
        line.number(self.side).is_some_and(|number| self.lines().contains(&number))
    }
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::High => "high",
            Self::Medium => "medium",
            Self::Low => "low",
            Self::Suggestion => "suggestion",
        }
    }
}

impl Confidence {
    pub fn name(self) -> &'static str {
        match self {
            Self::High => "high",
            Self::Medium => "medium",
            Self::Low => "low",
        }
    }
}
