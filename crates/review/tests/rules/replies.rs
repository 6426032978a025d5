use plori_review::submission::object_in_prose;
use plori_review::{ReproFile, Reproducer};
use proptest::prelude::*;

const ANSWER: &str = r#"{"findings": [{"body": "```\n{ }\n```"}]}"#;

#[test]
fn the_answer_is_found_among_prose_and_fences() {
    for reply in [
        format!("```json\n{ANSWER}\n```\nHope that helps {{:"),
        format!("The set {{x}} is {{\"a\": 1}}, so: {ANSWER}"),
        format!("{ANSWER} Had it been clean I would say {{\"findings\": []}}."),
        format!(
            "<think>perhaps {{\"findings\": [\"a long first draft that I then thought better of\"]}}</think>{ANSWER}"
        ),
    ] {
        assert_eq!(object_in_prose(&reply, "findings"), Some(ANSWER), "{reply}");
    }
}

#[test]
fn another_shape_or_a_broken_answer_is_no_answer() {
    for reply in [
        "",
        "Looks good!",
        r#"{"issues": []}"#,
        r#"Like {"findings": []}: {"findings": [{"path": "a"#,
        "<think>{\"findings\": []}",
    ] {
        assert_eq!(object_in_prose(reply, "findings"), None, "{reply}");
    }
}

#[test]
fn a_reproducer_pasted_into_a_shell_writes_its_files_exactly() {
    let content = "a='$HOME' `id`\nEOF\nEOF_\n";
    let path = "new dir/it's $(x).txt";
    let repro = Reproducer {
        command: "cat new*/*".into(),
        files: vec![ReproFile { path: path.into(), content: content.into() }],
    };
    let folder = tempfile::tempdir().unwrap();
    let output = std::process::Command::new("sh").args(["-c", &repro.script()]).current_dir(&folder).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), content);
    assert!(folder.path().join(path).exists());
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn what_is_found_in_any_reply_is_a_whole_object_with_the_key(
        reply in r#"([{}\[\]":,\\ é]|"findings"|\{"findings": ?\[\]\}|\{"a":1\}|</?think>){0,12}"#,
    ) {
        if let Some(object) = object_in_prose(&reply, "findings") {
            prop_assert!(serde_json::from_str::<serde_json::Value>(object).unwrap().get("findings").is_some());
        }
    }

    #[test]
    fn an_answer_that_is_cut_short_never_gives_the_example_inside_it(cut in 13..60_usize) {
        let answer = r#"{"findings": [{"title": "Like", "example": {"findings": []}}]}"#;
        prop_assert_eq!(object_in_prose(&answer[..cut], "findings"), None);
    }
}
