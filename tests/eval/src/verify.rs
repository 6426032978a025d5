//! Checks that a case's withheld test tells its base from its head, and that the tests left in it do not.

use std::fs;
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Result, ensure};

use crate::case::{Case, Kind, Language, Selection, is_test};
use crate::pull::Pull;

pub fn all(selection: &Selection) -> Result<String> {
    let cases = selection.load()?;
    let failed = Mutex::new(Vec::new());
    crate::in_parallel(&cases, selection.jobs, |case| {
        match Pull::build(case, &selection.mirrors).and_then(|pull| one(case, &pull)) {
            Ok(()) => eprintln!("{}: ok", case.id),
            Err(error) => {
                eprintln!("{}: {error:#}", case.id);
                failed.lock().unwrap().push(case.id.clone());
            }
        }
    });
    let failed = failed.into_inner()?;
    ensure!(failed.is_empty(), "the ground truth does not hold for {}", failed.join(", "));
    let bugs = cases.iter().filter(|case| case.kind == Kind::ReversedFix).count();
    Ok(format!("{} cases build, and each of the {bugs} bugs is shown by its withheld test.", cases.len()))
}

fn one(case: &Case, pull: &Pull) -> Result<()> {
    if case.kind == Kind::Sound {
        return Ok(());
    }
    for (revision, with_withheld, should_pass, otherwise) in [
        (&pull.base, true, true, "the withheld test fails on the base"),
        (&pull.head, false, true, "the head fails even without the withheld test"),
        (&pull.head, true, false, "the withheld test passes on the head"),
    ] {
        pull.git.run(&["checkout", "--quiet", "--force", revision])?;
        for (path, tests) in pull.withheld.iter().filter(|_| with_withheld) {
            let file = pull.git.0.join(path);
            let existing = if is_test(path) { String::new() } else { fs::read_to_string(&file)? };
            fs::create_dir_all(file.with_file_name(""))?;
            fs::write(file, case.language.split_tests(&existing).0.to_owned() + tests)?;
            // Tracked, so that the next checkout removes it.
            pull.git.run(&["add", "--force", "--", path])?;
        }
        let files = pull.withheld.iter().map(|(path, _)| path);
        let files: Vec<_> =
            files.filter(|path| case.language.is_code(path) && pull.git.0.join(path).exists()).collect();
        if files.is_empty() {
            continue;
        }
        let mut command = Command::new("sh");
        let output =
            command.args(["-ec", test_script(case.language), "sh"]).args(files).current_dir(&pull.git.0).output()?;
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(
            output.status.success() == should_pass,
            "{otherwise}:\n{}",
            &log[log.ceil_char_boundary(log.len().saturating_sub(2000))..]
        );
    }
    Ok(())
}

/// Runs the test files that it is given.
fn test_script(language: Language) -> &'static str {
    match language {
        Language::Rust => "cargo test --quiet --tests --target-dir target",
        Language::Python => r#"PYTHONPATH=src:. uv run --quiet --no-project --with pytest python -B -m pytest -q "$@""#,
        // Development tools that these tests do not name take minutes to install, and some are not in the registry.
        Language::JavaScript => {
            r#"for tool in $(node -p 'Object.keys(require("./package.json").devDependencies ?? {}).join(" ")'); do
                 grep -q "['\"]$tool['\"/]" "$@" || unused="$unused devDependencies[$tool]"
               done
               set -f
               [ -z "$unused" ] || npm pkg delete $unused
               npm install --loglevel error --prefer-offline --ignore-scripts --no-package-lock
               for file; do node "$file"; done"#
        }
        Language::Go => {
            r#"for file; do
                 go test "./$(dirname "$file")" -run "^($(sed -n 's/^func \(Test[^(]*\)(.*/\1/p' "$file" | paste -sd '|' -))$"
               done"#
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pull::tests::reversed_fix;

    #[test]
    fn a_case_holds_only_if_its_test_shows_the_bug() {
        let (case, pull) = reversed_fix("assert_eq!(super::half(3), 2)");
        one(&case, &pull).unwrap();
        let (case, pull) = reversed_fix("assert_eq!(super::half(4), 2)");
        assert!(one(&case, &pull).unwrap_err().to_string().starts_with("the withheld test passes on the head"));
    }
}
