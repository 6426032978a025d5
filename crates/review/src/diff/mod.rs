//! Changed files and their line-numbered patches.

mod parse;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Side;
pub use parse::{Malformed, Section, parse};

/// One entry of the list of changes between two commits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChangedFile {
    /// The path in the newer commit, or in the older one for a deleted file.
    pub path: String,
    pub status: Status,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Status {
    Added,
    Deleted,
    Modified,
    Renamed { from: String },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileDiff {
    pub file: ChangedFile,
    pub patch: Patch,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Patch {
    /// At least one hunk, each with Git's three lines of context.
    Text(Vec<Hunk>),
    Opaque(Opaque),
}

/// Why a change has no text to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opaque {
    Binary,
    Submodule,
    LfsPointer,
    Symlink,
    ModeChange,
    PureRename,
    EmptyFile,
    TooLarge,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hunk {
    /// The enclosing function or section, as Git guesses it.
    pub heading: String,
    pub lines: Vec<Line>,
}

/// An added line has no old number, and a removed line no new one. `text` has no line end, LF or CRLF.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Line {
    pub old: Option<u32>,
    pub new: Option<u32>,
    pub text: String,
}

impl ChangedFile {
    /// The path in the older commit. An added file has none.
    pub fn old_path(&self) -> Option<&str> {
        match &self.status {
            Status::Added => None,
            Status::Deleted | Status::Modified => Some(&self.path),
            Status::Renamed { from } => Some(from),
        }
    }
}

impl FileDiff {
    pub fn hunks(&self) -> &[Hunk] {
        match &self.patch {
            Patch::Text(hunks) => hunks,
            Patch::Opaque(_) => &[],
        }
    }
}

impl Line {
    pub fn number(&self, side: Side) -> Option<u32> {
        match side {
            Side::New => self.new,
            Side::Old => self.old,
        }
    }

    /// The mark that a unified diff puts before this line.
    pub fn sign(&self) -> char {
        match (self.old, self.new) {
            (None, _) => '+',
            (_, None) => '-',
            _ => ' ',
        }
    }
}

impl Opaque {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Binary => "binary file",
            Self::Submodule => "submodule",
            Self::LfsPointer => "Git LFS pointer",
            Self::Symlink => "symbolic link",
            Self::ModeChange => "only its mode changed",
            Self::PureRename => "renamed without edits",
            Self::EmptyFile => "empty file",
            Self::TooLarge => "too large to read",
        }
    }
}
