//! Which paths belong to a repository, and which of them a review leaves out.

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::settings::Patterns;

const LOCK_FILES: &[&str] = &[
    ".terraform.lock.hcl",
    "Cargo.lock",
    "Gemfile.lock",
    "Package.resolved",
    "Pipfile.lock",
    "Podfile.lock",
    "bun.lock",
    "bun.lockb",
    "composer.lock",
    "deno.lock",
    "flake.lock",
    "go.sum",
    "go.work.sum",
    "gradle.lockfile",
    "mix.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pixi.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pubspec.lock",
    "uv.lock",
    "yarn.lock",
];
const MINIFIED_ENDINGS: &[&str] = &[".min.js", ".min.mjs", ".min.css", ".js.map", ".css.map"];
const VENDORED_FOLDERS: &[&str] = &["vendor", "node_modules", "bower_components", "third_party"];

/// Whether `path` is relative, stays inside the checkout, and keeps out of Git's own folder.
pub fn is_repository_path(path: &str) -> bool {
    path.len() <= 4096
        && !path.contains('\0')
        && path.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git"))
}

/// Whether `owner/name` is safe to put in a fetch address.
pub fn is_repository_name(repository: &str) -> bool {
    let is_part = |part: &str| {
        (1..=100).contains(&part.len())
            && !matches!(part, "." | "..")
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    repository.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

/// The folders above `path`, from the root (the empty string) down, each with its final slash.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(path.match_indices('/').map(|(index, _)| &path[..=index]))
}

pub struct SkipRules(Gitignore);

impl SkipRules {
    pub fn new(skip_paths: &Patterns) -> Result<Self, ignore::Error> {
        let mut builder = GitignoreBuilder::new("");
        for pattern in &skip_paths.0 {
            builder.add_line(None, pattern)?;
        }
        builder.build().map(Self)
    }

    /// Whether a `!pattern` names it.
    pub fn brings_back(&self, path: &str) -> bool {
        self.0.matched_path_or_any_parents(path, false).is_whitelist()
    }

    /// Why `path` is left out, if it is. `generated` is what the base commit's attributes say of it.
    pub fn reason(&self, path: &str, generated: bool) -> Option<&'static str> {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        match self.0.matched_path_or_any_parents(path, false) {
            Match::Ignore(_) => Some("skip-paths"),
            Match::Whitelist(_) => None,
            Match::None if LOCK_FILES.contains(&name) => Some("lock file"),
            Match::None if MINIFIED_ENDINGS.iter().any(|ending| name.ends_with(ending)) => Some("minified"),
            Match::None if folders.split('/').any(|folder| VENDORED_FOLDERS.contains(&folder)) => Some("vendored"),
            Match::None => generated.then_some("generated"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_name_is_two_plain_path_segments() {
        for name in ["octo/shop", "Octo_corp/.github", "a/b.git", "a/-b"] {
            assert!(is_repository_name(name), "{name}");
        }
        for name in ["", "octo", "octo/", "/shop", "a/b/c", "../x", "a/..", "a/b?c", "a@b/c", "a/b\0", "a/ñ", "a/b "] {
            assert!(!is_repository_name(name), "{name}");
        }
    }
}
