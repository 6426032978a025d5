//! What `plori init` is going to do to a repository's files. Nothing that a person wrote is ever overwritten or removed.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use plori_review::text::for_terminal;

/// GitHub runs nothing from here.
const ARCHIVE: &str = ".github/archive";

pub struct Changes {
    root: PathBuf,
    replace: bool,
    steps: Vec<(String, Step)>,
    notes: Vec<String>,
}

enum Step {
    Write(String),
    Archive,
    Keep { differs: bool },
}

impl Changes {
    pub fn in_this_repository(replace: bool) -> anyhow::Result<Self> {
        let here = std::env::current_dir()?;
        let root = here.ancestors().find(|folder| folder.join(".git").exists());
        let root = root.context("this is not a Git repository. Run `plori init` in the one to be reviewed")?;
        Ok(Self { root: root.into(), replace, steps: Vec::new(), notes: Vec::new() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// With no byte-order mark, and with plain line endings.
    pub fn read(&self, path: &str) -> anyhow::Result<Option<String>> {
        match fs::read(self.inside(path)?) {
            Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {path}")),
        }
    }

    /// Tells whether the file will hold `content`. One that holds something else is kept, or archived by `--replace`.
    pub fn add(&mut self, path: &str, content: &str) -> anyhow::Result<bool> {
        if self.read(path)?.is_some_and(|existing| existing != content) {
            if !self.replace {
                self.keep(path, true);
                return Ok(false);
            }
            self.archive(path);
        }
        self.update(path, content).map(|()| true)
    }

    /// Files that only work together, so all are written or none.
    pub fn add_folder(&mut self, folder: &str, files: &[(&str, &str)]) -> anyhow::Result<()> {
        let files: Vec<_> = files.iter().map(|(name, content)| (format!("{folder}/{name}"), *content)).collect();
        let mut differs = false;
        for (path, content) in &files {
            differs |= self.read(path)?.as_deref() != Some(content);
        }
        if self.root.join(folder).exists() {
            if !differs || !self.replace {
                self.keep(folder, differs);
                return Ok(());
            }
            self.archive(folder);
        }
        self.steps.extend(files.into_iter().map(|(path, content)| (path, Step::Write(content.into()))));
        Ok(())
    }

    /// For content that has all that a person put in the file.
    pub fn update(&mut self, path: &str, content: &str) -> anyhow::Result<()> {
        let is_current = self.read(path)?.is_some_and(|existing| existing == content);
        self.steps
            .push((path.into(), if is_current { Step::Keep { differs: false } } else { Step::Write(content.into()) }));
        Ok(())
    }

    pub fn keep(&mut self, path: &str, differs: bool) {
        self.steps.push((path.into(), Step::Keep { differs }));
    }

    pub fn archive(&mut self, path: &str) {
        self.steps.push((path.into(), Step::Archive));
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    pub fn apply(self) -> anyhow::Result<()> {
        self.inside(ARCHIVE)?;
        for (path, step) in &self.steps {
            let done = match step {
                Step::Write(content) => {
                    let file = self.root.join(path);
                    let written = create_parent(&file).and_then(|()| fs::write(file, content));
                    written.with_context(|| format!("cannot write {path}"))?;
                    format!("wrote     {path}")
                }
                Step::Archive => {
                    let archived = self.unused_archive_path(path);
                    let file = self.root.join(&archived);
                    let moved = create_parent(&file).and_then(|()| fs::rename(self.root.join(path), file));
                    moved.with_context(|| format!("cannot move {path} to {archived}"))?;
                    format!("archived  {path} as {archived}")
                }
                Step::Keep { differs: false } => format!("kept      {path}"),
                Step::Keep { differs: true } => {
                    format!("kept      {path} with your edits; --replace would write it anew")
                }
            };
            anstream::println!("{}", for_terminal(&done));
        }
        for note in &self.notes {
            anstream::println!("\n{}", for_terminal(note));
        }
        Ok(())
    }

    fn unused_archive_path(&self, path: &str) -> String {
        let name = path.rsplit('/').next().unwrap_or(path);
        let mut candidates = (1..).map(|copy| match copy {
            1 => format!("{ARCHIVE}/{name}.disabled"),
            _ => format!("{ARCHIVE}/{name}.{copy}.disabled"),
        });
        candidates.find(|path| self.root.join(path).symlink_metadata().is_err()).expect("the names never run out")
    }

    /// A cloned repository can hold a link to anywhere.
    fn inside(&self, path: &str) -> anyhow::Result<PathBuf> {
        let full = self.root.join(path);
        let nearest = full.ancestors().find(|part| part.symlink_metadata().is_ok()).unwrap_or(&full);
        let is_inside = nearest.canonicalize().is_ok_and(|real| real.starts_with(&self.root));
        ensure!(is_inside, "{} leads out of the repository. Nothing was changed", for_terminal(path));
        Ok(full)
    }
}

fn create_parent(file: &Path) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)
}
