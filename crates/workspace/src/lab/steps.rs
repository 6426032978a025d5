//! Chooses a commit's set-up: the `setup` setting, or a command for each project above a changed path.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use plori_sandbox::HOME;

use super::bench::REPOSITORY;

/// A change that touches more projects gets those in which most files changed.
const MAX_PROJECTS: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub kind: Kind,
    /// Below the repository's root, with a final slash unless it is empty.
    pub folder: String,
    pub script: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Submodules,
    Setting,
    Cargo,
    Go,
    Maven,
    Npm,
    Pnpm,
    Yarn,
    Pip,
    Uv,
}

/// How to tell where one language's projects are.
struct Language {
    /// Each marks a project. Where a folder has several, the first counts.
    locks: &'static [(&'static str, Kind)],
    /// One of these marks a project if no lock file is above the path, as libraries often commit none.
    manifests: &'static [&'static str],
    unlocked: Kind,
    /// Whether the outermost manifest covers those below it.
    has_workspaces: bool,
}

const LANGUAGES: [Language; 5] = [
    Language {
        locks: &[("Cargo.lock", Kind::Cargo)],
        manifests: &["Cargo.toml"],
        unlocked: Kind::Cargo,
        has_workspaces: true,
    },
    Language { locks: &[("go.mod", Kind::Go)], manifests: &[], unlocked: Kind::Go, has_workspaces: false },
    Language { locks: &[], manifests: &["pom.xml"], unlocked: Kind::Maven, has_workspaces: true },
    Language {
        locks: &[
            ("pnpm-lock.yaml", Kind::Pnpm),
            ("yarn.lock", Kind::Yarn),
            ("package-lock.json", Kind::Npm),
            ("npm-shrinkwrap.json", Kind::Npm),
        ],
        manifests: &["package.json"],
        unlocked: Kind::Npm,
        has_workspaces: false,
    },
    Language {
        locks: &[("uv.lock", Kind::Uv), ("requirements.txt", Kind::Pip), ("requirements-dev.txt", Kind::Pip)],
        manifests: &["pyproject.toml", "setup.py"],
        unlocked: Kind::Pip,
        has_workspaces: false,
    },
];

/// An empty setting is `setup: off`.
pub fn choose(setting: Option<&str>, files: &[String], changed: &[String]) -> Vec<Step> {
    if setting == Some("") {
        return Vec::new();
    }
    let files: HashSet<&str> = files.iter().map(String::as_str).collect();
    let mut steps = Vec::new();
    if files.contains(".gitmodules") {
        steps.push(Step::new(Kind::Submodules, ""));
    }
    match setting {
        Some(setting) => steps.push(Step { script: setting.into(), ..Step::new(Kind::Setting, "") }),
        None => steps.extend(projects(&files, changed).into_iter().map(|(kind, folder)| Step::new(kind, folder))),
    }
    steps
}

fn projects<'a>(files: &HashSet<&str>, changed: &'a [String]) -> Vec<(Kind, &'a str)> {
    let mut changes = BTreeMap::new();
    for path in changed {
        let nearest_first = path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain([""]);
        let has = |folder: &str, name: &str| files.contains(format!("{folder}{name}").as_str());
        for language in &LANGUAGES {
            let lock =
                |folder| language.locks.iter().find(|(name, _)| has(folder, name)).map(|(_, kind)| (*kind, folder));
            let mut found: Vec<_> = nearest_first.clone().filter_map(lock).collect();
            if found.is_empty() {
                let mut manifests =
                    nearest_first.clone().filter(|folder| language.manifests.iter().any(|name| has(folder, name)));
                let folder = if language.has_workspaces { manifests.next_back() } else { manifests.next() };
                found.extend(folder.map(|folder| (language.unlocked, folder)));
            }
            for project in found {
                *changes.entry(project).or_insert(0_usize) += 1;
            }
        }
    }
    let mut projects: Vec<_> = changes.into_iter().collect();
    projects.sort_by_key(|((_, folder), changes)| (Reverse(*changes), folder.len()));
    projects.into_iter().take(MAX_PROJECTS).map(|(project, _)| project).collect()
}

/// Where the steps put programs, in the order for `PATH`: inner projects before the ones around them.
pub fn program_folders(steps: &[Step]) -> Vec<String> {
    let mut steps: Vec<_> = steps.iter().filter(|step| !step.folder.contains(':')).collect();
    steps.sort_by_key(|step| Reverse(step.folder.matches('/').count()));
    let parts = |step: &Step| match step.kind {
        Kind::Pip | Kind::Uv => &[".venv/bin"][..],
        Kind::Npm | Kind::Pnpm | Kind::Yarn => &["node_modules/.bin"],
        Kind::Setting => &[".venv/bin", "node_modules/.bin"],
        Kind::Submodules | Kind::Cargo | Kind::Go | Kind::Maven => &[],
    };
    let folders =
        steps.iter().flat_map(|step| parts(step).iter().map(|part| format!("{REPOSITORY}/{}{part}", step.folder)));
    let several_pythons = steps.iter().filter(|step| matches!(step.kind, Kind::Pip | Kind::Uv)).count() > 1;
    several_pythons.then(|| format!("{HOME}/.plori/nearest")).into_iter().chain(folders).collect()
}

impl Kind {
    /// The name in messages, and the script's parts.
    fn recipe(self) -> (&'static str, &'static [&'static str]) {
        const NODE: &str = include_str!("scripts/node.sh");
        const PYTHON: &str = include_str!("scripts/python.sh");
        match self {
            Self::Submodules => ("submodules", &[include_str!("scripts/submodules.sh")]),
            Self::Setting => ("the `setup` setting", &[]),
            Self::Cargo => ("Cargo", &[include_str!("scripts/cargo.sh")]),
            Self::Go => ("Go", &[include_str!("scripts/go.sh")]),
            Self::Maven => ("Maven", &[include_str!("scripts/maven.sh")]),
            Self::Npm => ("npm", &[NODE, "with_npm"]),
            Self::Pnpm => ("pnpm", &[NODE, "with_pnpm"]),
            Self::Yarn => ("Yarn", &[NODE, "with_yarn"]),
            Self::Pip => ("pip", &[PYTHON, "with_pip"]),
            Self::Uv => ("uv", &[PYTHON, "with_uv"]),
        }
    }
}

impl Step {
    fn new(kind: Kind, folder: &str) -> Self {
        Self { kind, folder: folder.into(), script: kind.recipe().1.concat() }
    }

    pub fn label(&self) -> String {
        let (name, _) = self.kind.recipe();
        if self.folder.is_empty() { name.into() } else { format!("{name} in {}", self.folder) }
    }

    /// What the transcript shows as the command.
    pub fn summary(&self) -> String {
        if self.kind == Kind::Setting { self.script.clone() } else { format!("# built-in set-up: {}", self.label()) }
    }

    /// A private submodule can never be fetched, and most tests do without it.
    pub fn is_required(&self) -> bool {
        self.kind != Kind::Submodules
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(setting: Option<&str>, files: &str, changed: &str) -> String {
        let list = |names: &str| names.split_whitespace().map(String::from).collect::<Vec<_>>();
        choose(setting, &list(files), &list(changed)).iter().map(Step::label).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn sets_up_each_project_above_a_changed_path() {
        let monorepo = "api/Cargo.lock api/core/Cargo.toml web/package.json web/yarn.lock web/package-lock.json \
                        ml/uv.lock ml/requirements.txt cli/go.mod";
        for (files, changed, expected) in [
            (monorepo, "api/core/src/lib.rs", "Cargo in api/"),
            (monorepo, "ml/a.py web/a.js web/yarn.lock", "Yarn in web/, uv in ml/"),
            (monorepo, "cli/go.mod", "Go in cli/"),
            (monorepo, "README.md api.rs", ""),
            ("pnpm-lock.yaml a/package.json a/b/requirements.txt", "a/b/c.py", "pnpm, pip in a/b/"),
            ("Cargo.toml a/Cargo.toml pom.xml a/pom.xml", "a/src/x", "Cargo, Maven"),
            ("pyproject.toml a/pyproject.toml a/package.json", "a/x", "npm in a/, pip in a/"),
            (".gitmodules go.mod", "a.go", "submodules, Go"),
        ] {
            assert_eq!(chosen(None, files, changed), expected, "{changed} among {files}");
        }
    }

    #[test]
    fn the_setting_replaces_the_lock_files() {
        assert_eq!(chosen(Some("make"), ".gitmodules go.mod", "a.go"), "submodules, the `setup` setting");
        assert_eq!(chosen(Some(""), ".gitmodules go.mod", "a.go"), "");
    }

    #[test]
    fn the_number_of_projects_is_bounded() {
        let modules: String = (0..100).map(|number| format!("{number}/go.mod ")).collect();
        let steps = chosen(None, &modules, &format!("{modules} 77/a.go"));
        assert!(steps.starts_with("Go in 77/, "), "{steps}");
        assert_eq!(steps.split(", ").count(), MAX_PROJECTS);
    }
}
