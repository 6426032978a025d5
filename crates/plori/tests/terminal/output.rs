use std::path::PathBuf;
use std::process::Command;

use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::process::stdout_of;
use serde_json::json;

use crate::{Desk, outcome, proven_finding, traced_finding};

#[test]
fn text_shows_the_code_the_fix_and_a_proof_that_can_be_pasted() {
    let desk = Desk::new(ScriptedModel::finding(proven_finding()));
    desk.repo.write("shop/total.sh", crate::WRONG);
    let review = desk.review(&[]);
    review.says(0, "Comparing HEAD and uncommitted work with main").says(0, "confirmed: The total subtracts");
    let (findings, _) = review.stdout.split_once(" Reviewed 1 file with 2 model requests").unwrap();
    insta::assert_snapshot!(findings, @r#"
    high: The total subtracts
      --> shop/total.sh:2 (reproduced, fix verified; high confidence)
        1 |  # Sums two prices.
          |- echo $(($1 + $2))
    >   2 |+ echo $(($1 - $2))

    Prices 2 and 3 give -1.

    Fix: replace the marked lines with
    echo $(($1 + $2))

    Reproducer, to paste at the top of the checkout:
    cat > check.sh <<'EOF'
    total=$(sh shop/total.sh 2 3)
    echo "got $total"
    test $total = 5
    EOF
    sh check.sh

    Before the change, it passes (exit 0)
    After the change, it fails (exit 1)
      | got -1
    With the suggested fix, it passes (exit 0)

    1 finding.
    "#);
    let script = findings.split_once("checkout:\n").unwrap().1.split_once("\n\n").unwrap().0;
    outcome(Command::new("sh").args(["-c", script]).current_dir(desk.repo.path())).says(1, "got -1");
}

#[test]
fn only_fail_on_high_makes_a_finding_exit_with_1() {
    let desk = Desk::with_bug(ScriptedModel::finding(traced_finding()));
    let quiet = desk.review(&["--format", "markdown", "--quiet"]);
    assert!(quiet.says(0, "#### High: The total subtracts").stderr.is_empty());
    let result = desk.review(&["--format", "json", "--fail-on-high"]).json(1);
    assert_eq!((&result["fails_check"], &result["head_sha"]), (&json!(true), &json!(desk.repo.head())));
    assert_eq!(result["findings"][0]["evidence"], "traced");
}

#[test]
fn a_model_that_fails_is_never_a_clean_review() {
    let desk = Desk::with_bug(ScriptedModel::sequence([ModelReply::error(401, "bad key\u{1b}]0;title\u{7}")]));
    let review = desk.review(&["--format", "json"]);
    assert!(review.says(2, "401").stdout.is_empty() && !review.stderr.contains('\u{1b}'));
}

#[test]
fn the_models_text_cannot_command_a_terminal_or_a_log_in_any_format() {
    let mut finding = traced_finding();
    let hostile = "a\u{1b}]52;c;eA==\u{7}\u{9b}2J\r\u{202e}\n::error::x ##[error]y";
    for field in ["title", "body", "suggestion"] {
        finding[field] = hostile.into();
    }
    let desk = Desk::with_bug(ScriptedModel::finding(finding));
    for format in ["text", "markdown", "json", "sarif"] {
        let review =
            outcome(desk.plori(desk.repo.path(), "review").args(["--format", format]).env("CLICOLOR_FORCE", "1"));
        let all = format!("{}{}", review.says(0, "52;c").stdout, review.stderr);
        for active in ["\u{1b}]", "\u{7}", "\u{9b}", "\r", "\u{202e}", "\n::error::", "##[error]"] {
            assert!(!all.contains(active), "{format} holds {active:?}");
        }
    }
}

#[test]
fn sarif_is_valid_and_places_each_finding() {
    let removed = json!({
        "path": "año nuevo/#1.txt", "line": 2, "side": "old", "quote": "check", "severity": "low",
        "confidence": "medium", "title": "The check is gone", "body": "See [this](https://example.com).",
    });
    let findings = json!([proven_finding(), removed]);
    let desk = Desk::new(ScriptedModel::start(move |call| match call.is_judge() {
        true => ModelReply::confirm(),
        false => ModelReply::review(findings.clone()),
    }));
    desk.repo.write("año nuevo/#1.txt", "first\ncheck\nlast\n").commit("Check");
    let empty = desk.review(&["--format", "sarif"]);
    desk.repo.write("año nuevo/#1.txt", "first\nlast\n").write("shop/total.sh", crate::WRONG).write("yarn.lock", "x\n");
    let review = desk.review(&["--format", "sarif"]);

    let run = &review.json(0)["runs"][0];
    let place = |index: usize| run["results"][index]["locations"][0]["physicalLocation"].clone();
    assert_eq!(
        (&run["results"][0]["level"], &run["results"][0]["ruleId"]),
        (&json!("error"), &json!("plori/reproduced"))
    );
    assert_eq!(place(0)["region"], json!({"startLine": 2, "endLine": 2}));
    let fix = &run["results"][0]["fixes"][0]["artifactChanges"][0]["replacements"][0];
    assert_eq!(fix["insertedContent"]["text"], "echo $(($1 + $2))");
    assert_eq!(place(1)["artifactLocation"]["uri"], "a%C3%B1o%20nuevo/%231.txt");
    assert_eq!(place(1)["region"]["startLine"], 1);
    assert_eq!(run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"], "Not reviewed: lock file");

    let tools = std::env::var_os("PLORI_TOOLS")
        .map_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../../.tools").into(), PathBuf::from);
    let mut validate = Command::new(tools.join("bin/check-jsonschema"));
    validate
        .args(["--regex-variant", "python", "--schemafile"])
        .arg(tools.join("sarif/lib/schemas/sarif-2.1.0-rtm.5.json"));
    for (name, log) in [("empty.json", empty), ("findings.json", review)] {
        std::fs::write(desk.home.path().join(name), log.stdout).unwrap();
        validate.arg(desk.home.path().join(name));
    }
    stdout_of(&mut validate);
}
