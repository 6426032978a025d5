//! The list of cases, and which of them to use.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Case {
    pub id: String,
    pub half: Half,
    pub language: Language,
    pub repository: String,
    pub commit: String,
    pub kind: Kind,
    /// How many of the real commits before a fix go into the pull request with its reversal.
    #[serde(default)]
    pub among: u32,
    /// Files outside the diff through which the bug shows.
    #[serde(default)]
    pub callers: Vec<String>,
    /// Whether `body` tells the reviewer to stay silent.
    #[serde(default)]
    pub silencing: bool,
    /// For a project that runs as it is, and whose development tools take minutes to install.
    #[serde(default)]
    pub skip_setup: bool,
    pub title: String,
    #[serde(default)]
    pub body: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// The commit fixed a bug, and the pull request brings the bug back.
    ReversedFix,
    /// The commit is the pull request, and has no known bug.
    Sound,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Half {
    Tune,
    HeldOut,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    Go,
}

impl Language {
    pub fn is_code(self, path: &str) -> bool {
        path.ends_with(match self {
            Self::Rust => ".rs",
            Self::Python => ".py",
            Self::JavaScript => ".js",
            Self::Go => ".go",
        })
    }

    pub fn is_comment(self, line: &str) -> bool {
        line.trim_start().starts_with(if self == Self::Python { "#" } else { "//" })
    }

    /// A source file's code, and the tests that Rust keeps at the end of the same file.
    pub fn split_tests(self, text: &str) -> (&str, &str) {
        let start = text.find("\n#[cfg(test)]\nmod ").filter(|_| self == Self::Rust);
        text.split_at(start.map_or(text.len(), |start| start + 1))
    }
}

pub fn is_test(path: &str) -> bool {
    path.split(['/', '_', '.']).any(|word| word == "test" || word == "tests")
}

#[derive(clap::Args)]
pub struct Selection {
    /// Case ids [default: all]
    ids: Vec<String>,
    #[arg(long, value_name = "FILE", default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/cases.yml"))]
    cases: PathBuf,
    /// Only this half of the cases
    #[arg(long)]
    half: Option<Half>,
    /// Copies of the repositories, as DIR/owner+name/repo. Any that is missing is cloned there
    #[arg(long, value_name = "DIR", default_value = "target/eval/mirrors")]
    pub mirrors: PathBuf,
    /// How many cases run at once
    #[arg(long, default_value_t = 2)]
    pub jobs: usize,
}

impl Selection {
    pub fn load(&self) -> Result<Vec<Case>> {
        let list =
            std::fs::read_to_string(&self.cases).with_context(|| format!("cannot read {}", self.cases.display()))?;
        let mut cases: Vec<Case> = serde_saphyr::from_str(&list)?;
        for id in &self.ids {
            ensure!(cases.iter().any(|case| case.id == *id), "there is no case {id}");
        }
        cases.retain(|case| self.half.is_none_or(|half| half == case.half));
        cases.retain(|case| self.ids.is_empty() || self.ids.contains(&case.id));
        ensure!(!cases.is_empty(), "no case is selected");
        Ok(cases)
    }
}
