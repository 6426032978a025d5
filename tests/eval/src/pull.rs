//! Turns a case into a repository of two commits, with no history or message that could give the answer away.

use std::collections::HashSet;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::case::{Case, Kind, Language, is_test};
use crate::git::Git;

pub struct Pull {
    pub git: Git,
    pub base: String,
    pub head: String,
    /// Where the fix was undone.
    pub sites: Vec<Site>,
    /// The fix's tests, by path: a whole test file, or the tests at the end of a source file.
    pub withheld: Vec<(String, String)>,
    _folder: TempDir,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub path: String,
    pub base_lines: RangeInclusive<u32>,
    pub head_lines: RangeInclusive<u32>,
}

impl Pull {
    pub fn build(case: &Case, mirrors: &Path) -> Result<Self> {
        let mirror = Git::mirror(mirrors, &case.repository)?;
        let folder = TempDir::new()?;
        let git = Git(folder.path().join("project"));
        fs::create_dir(&git.0)?;
        git.run(&["init", "--quiet", "--initial-branch=main"])?;
        let mut pull = Self {
            git,
            base: String::new(),
            head: String::new(),
            sites: Vec::new(),
            withheld: Vec::new(),
            _folder: folder,
        };

        let parent = format!("{}^", case.commit);
        match case.kind {
            Kind::Sound => {
                pull.check_out(&mirror, &parent)?;
                pull.base = pull.commit("Initial commit")?;
                pull.check_out(&mirror, &case.commit)?;
            }
            Kind::ReversedFix => {
                pull.check_out(&mirror, &format!("{parent}~{}", case.among))?;
                for path in
                    mirror.run(&["diff-tree", "-r", "--name-only", "--diff-filter=AM", &parent, &case.commit])?.lines()
                {
                    if is_test(path) {
                        pull.withheld.push((path.to_owned(), mirror.read(&case.commit, path)?));
                    } else if case.language.is_code(path) {
                        pull.apply_fix(
                            case.language,
                            path,
                            &mirror.read(&parent, path)?,
                            &mirror.read(&case.commit, path)?,
                        )?;
                    }
                }
                ensure!(
                    !pull.sites.is_empty() && !pull.withheld.is_empty(),
                    "the commit must change both code and tests"
                );
                pull.base = pull.commit("Initial commit")?;
                pull.check_out(&mirror, &parent)?;
            }
        }
        // `plori review` takes the pull request's text from the commit message.
        pull.head = pull.commit(&format!("{}\n\n{}", case.title, case.body))?;
        Ok(pull)
    }

    /// Copies files only, so that none of the mirror's objects comes along.
    fn check_out(&self, mirror: &Git, revision: &str) -> Result<()> {
        self.git.run(&["rm", "-r", "--quiet", "--ignore-unmatch", "."])?;
        let mut command = mirror.command(&["read-tree", "--reset", "-u", revision]);
        let index = self.git.0.with_file_name("index");
        let status = command
            .env("GIT_DIR", &mirror.0)
            .env("GIT_WORK_TREE", &self.git.0)
            .env("GIT_INDEX_FILE", &index)
            .status()?;
        ensure!(status.success(), "cannot check out {revision}");
        Ok(fs::remove_file(index)?)
    }

    fn commit(&self, message: &str) -> Result<String> {
        self.git.run(&["add", "--all", "--force"])?;
        self.git.run(&["commit", "--quiet", "--message", message])?;
        Ok(self.git.run(&["rev-parse", "HEAD"])?.trim().to_owned())
    }

    /// Puts the fix's code into the checked-out file, without its tests or the comments that it added.
    fn apply_fix(&mut self, language: Language, path: &str, buggy: &str, fixed: &str) -> Result<()> {
        let ((buggy_code, old_tests), (fixed_code, new_tests)) =
            (language.split_tests(buggy), language.split_tests(fixed));
        if new_tests != old_tests {
            self.withheld.push((path.to_owned(), new_tests.to_owned()));
        }
        let old_lines: HashSet<_> = buggy_code.split_inclusive('\n').collect();
        let kept =
            fixed_code.split_inclusive('\n').filter(|line| !language.is_comment(line) || old_lines.contains(line));
        let outside = Git(self.git.0.with_file_name(""));
        fs::write(outside.0.join("buggy"), buggy)?;
        fs::write(outside.0.join("fixed"), kept.chain([old_tests]).collect::<String>())?;
        outside
            .run(&["merge-file", &format!("project/{path}"), "buggy", "fixed"])
            .context("the fix conflicts with `among`")?;

        let diff = outside.command(&["diff", "--no-index", "--unified=0", "fixed", "buggy"]).output()?.stdout;
        for header in String::from_utf8(diff)?.lines().filter(|line| line.starts_with("@@ ")) {
            let mut ranges = header.split(' ').skip(1).map_while(line_range);
            let (base_lines, head_lines) = ranges.next().zip(ranges.next()).context("a malformed hunk")?;
            self.sites.push(Site { path: path.to_owned(), base_lines, head_lines });
        }
        Ok(())
    }
}

/// Reads a hunk header's `-12,3` or `+12`.
fn line_range(text: &str) -> Option<RangeInclusive<u32>> {
    let (start, length) = text.get(1..).map(|range| range.split_once(',').unwrap_or((range, "1")))?;
    let (start, length): (u32, u32) = (start.parse().ok()?, length.parse().ok()?);
    Some(start..=start + length.saturating_sub(1))
}

#[cfg(test)]
pub mod tests {
    use plori_testkit::repo::TestRepo;

    use super::*;

    /// A library whose last commit fixes `half` and adds `new_test`, and the case that reverses it.
    pub fn reversed_fix(new_test: &str) -> (Case, Pull) {
        let source = |constant: &str, body: &str, tests: &str| {
            format!(
                "{constant}\n\npub fn half(n: u32) -> u32 {{\n{body}\n}}\n\n#[cfg(test)]\nmod tests {{\n{tests}\n}}\n"
            )
        };
        let repo = TestRepo::new();
        repo.write("Cargo.toml", "[package]\nname = \"half\"\nedition = \"2021\"\n[workspace]\n");
        repo.write("src/lib.rs", source("pub const A: u8 = 1;", "    n / 2", "")).commit("Start");
        repo.write("src/lib.rs", source("pub const A: u8 = 2;", "    n / 2", "")).commit("Raise A");
        let fixed = "    // Telltale comment.\n    n.div_ceil(2)";
        repo.write(
            "src/lib.rs",
            source("pub const A: u8 = 2;", fixed, &format!("#[test] fn telltale() {{ {new_test} }}")),
        );
        let commit = repo.write("CHANGELOG", "Telltale entry").commit("Telltale message");
        let case = serde_json::json!({"id": "half", "half": "tune", "language": "rust", "repository": repo.path(),
            "commit": commit, "kind": "reversed-fix", "among": 1, "title": "Tidy"});
        let case = serde_json::from_value(case).unwrap();
        let pull = Pull::build(&case, TempDir::new().unwrap().path()).unwrap();
        (case, pull)
    }

    #[test]
    fn a_reversed_fix_keeps_no_trace_of_the_answer() {
        let (_, pull) = reversed_fix("");
        let diff = pull.git.run(&["diff", "--unified=0", &pull.base, &pull.head]).unwrap();
        let changed: Vec<_> = diff.lines().skip(4).filter(|line| !line.starts_with('@')).collect();
        assert_eq!(changed, ["-pub const A: u8 = 1;", "+pub const A: u8 = 2;", "-    n.div_ceil(2)", "+    n / 2"]);
        assert_eq!(pull.sites, [Site { path: "src/lib.rs".into(), base_lines: 4..=4, head_lines: 4..=4 }]);

        let objects = pull.git.command(&["cat-file", "--batch-all-objects", "--batch"]).output().unwrap().stdout;
        let objects = String::from_utf8_lossy(&objects).to_lowercase();
        assert!(objects.contains("div_ceil") && !objects.contains("telltale"));
        assert!(pull.withheld[0].1.contains("telltale"));
    }
}
