use plori_review::{Evidence, FindingState, ReviewResult, Trigger};
use plori_testkit::model::{ModelReply, ScriptedModel};
use serde_json::{Value, json};

use crate::harness::*;

/// A reviewed pull request with one open finding, and that finding's id.
async fn reviewed(finding: Value) -> (Pull, String) {
    let mut pull = Pull::with_bug_and(&[("notes.txt", "one\n"), ("other.txt", "one\n")]);
    pull.push(&[("notes.txt", "one\nfirst note\n")]);
    let id = pull.review(&ScriptedModel::finding(finding)).await.findings.remove(0).id;
    (pull, id)
}

fn states(result: &ReviewResult) -> Vec<(&str, FindingState)> {
    result.findings.iter().map(|finding| (finding.id.as_str(), finding.state)).collect()
}

fn silent_with_a_judge_that_rejects() -> ScriptedModel {
    script(vec![no_findings()], ModelReply::reject("It is gone."))
}

#[tokio::test]
async fn only_changed_patches_go_to_the_model_and_silence_closes_nothing() {
    let (mut pull, id) = reviewed(proved_bug()).await;
    pull.push(&[("other.txt", "one\nsecond note\n")]);
    let model = silent_with_a_judge_that_rejects();
    let result = pull.review(&model).await;
    let prompt = model.calls()[0].prompt();
    assert!(prompt.contains("+second note") && !prompt.contains("first note") && !prompt.contains("price + discount"));
    assert!(prompt.contains("cart.sh, notes.txt") && prompt.contains(&id));
    assert_eq!((states(&result), model.count()), (vec![(&*id, FindingState::Open)], 1));
    assert_eq!(result.coverage.reviewed, ["cart.sh", "notes.txt", "other.txt"]);
    assert!(result.findings[0].fix_verified && !result.markdown.contains("No actionable findings."));
}

#[tokio::test]
async fn a_rebase_costs_no_model_call_even_on_a_new_disk() {
    let (mut pull, id) = reviewed(proved_bug()).await;
    pull.repo.switch("main");
    pull.push(&[("other.txt", "moved on\n")]);
    pull.repo.switch("topic");
    pull.repo.git(&["rebase", "main"]);
    pull.lose_disk();
    let model = silent_with_a_judge_that_rejects();
    let result = pull.review(&model).await;
    assert_eq!((states(&result), model.count()), (vec![(&*id, FindingState::Open)], 0));
    assert_eq!(result.head_sha.as_str(), pull.repo.head());
}

#[tokio::test]
async fn a_fix_closes_the_finding_in_that_run_only() {
    let (mut pull, id) = reviewed(proved_bug()).await;
    pull.push(&[("cart.sh", &BUGGY.replace("discount=$2", "discount=-$2"))]);
    let model = silent_with_a_judge_that_rejects();
    let result = pull.review(&model).await;
    assert!(judge_calls(&model)[0].prompt().contains("Its reproducer now passes."));
    assert_eq!(states(&result), [(&*id, FindingState::Fixed)]);
    assert_eq!(result.publication.threads[0].note, format!("**Fixed** in `{}`.", &pull.repo.head()[..7]));
    assert!(result.markdown.starts_with("No actionable findings.\n\n**Fixed** in"));

    pull.push(&[("other.txt", "two\n")]);
    assert!(pull.review(&model).await.findings.is_empty());
}

#[tokio::test]
async fn undoing_the_whole_pull_request_closes_its_finding() {
    let (mut pull, id) = reviewed(proved_bug()).await;
    pull.push(&[("cart.sh", SOUND), ("notes.txt", "one\n")]);
    assert_eq!(states(&pull.review(&silent_with_a_judge_that_rejects()).await), [(&*id, FindingState::Fixed)]);
}

#[tokio::test]
async fn each_kind_of_evidence_makes_the_judge_look_again_and_only_it_closes() {
    let breaks_differently = BUGGY.replace("price=$1", "echo 'error: no price' >&2; exit");
    let rewritten = BUGGY.replace("price + discount", "discount + price");
    for (finding, cart, names_it, reason) in [
        (proved_bug(), &*breaks_differently, false, "fails in a different way"),
        (bug(json!({})), &*rewritten, false, "Its code changed"),
        (bug(json!({})), &*format!("{BUGGY}# end\n"), true, "The reviewer believes"),
    ] {
        let (mut pull, id) = reviewed(finding).await;
        pull.push(&[("cart.sh", cart)]);
        let fixed: Vec<&str> = names_it.then_some(&*id).into_iter().collect();
        let model = script(
            vec![ModelReply::call("submit_review", json!({"findings": [], "fixed": fixed}))],
            ModelReply::confirm(),
        );
        let result = pull.review(&model).await;
        assert!(judge_calls(&model)[0].prompt().contains(reason), "{reason}");
        assert_eq!((states(&result), result.findings[0].line), (vec![(&*id, FindingState::Open)], 4));
    }
}

#[tokio::test]
async fn a_finding_follows_its_file_and_line_and_is_the_same_in_other_words() {
    let (mut pull, id) = reviewed(bug(json!({}))).await;
    pull.repo.remove("cart.sh");
    pull.push(&[("shop/basket.sh", &format!("#!/bin/sh\nset -e\n{BUGGY}"))]);
    let repro = json!({"command": CHECK.replace("cart.sh", "shop/basket.sh")});
    let reworded =
        json!({"path": "shop/basket.sh", "line": 6, "title": "Totals grow", "repro": repro, "suggestion": "echo 90"});
    let result = pull.review(&ScriptedModel::finding(bug(reworded))).await;
    assert_eq!(states(&result), [(&*id, FindingState::Open)]);
    assert_eq!(
        (result.findings[0].place(), result.findings[0].evidence),
        ("shop/basket.sh:6".into(), Evidence::Reproduced)
    );
}

#[tokio::test]
async fn the_judge_can_call_a_second_finding_on_the_same_code_distinct() {
    let (mut pull, id) = reviewed(bug(json!({}))).await;
    let verdict = ModelReply::call(
        "submit_verdict",
        json!({"verdict": "confirmed", "reason": "Another cause.", "distinct": true}),
    );
    let model = script(
        vec![ModelReply::review(json!([bug(json!({"title": "Cents are refused", "severity": "low"}))]))],
        verdict,
    );
    let result = pull.run(&model, |job| job.request.trigger = Trigger::Comment).await.unwrap();
    assert!(judge_calls(&model)[0].prompt().contains("<already-reported>"));
    assert_eq!(states(&result), [(&*id, FindingState::Open), (&*result.findings[1].id, FindingState::New)]);
    assert_ne!(result.findings[1].id, id);
}

#[tokio::test]
async fn a_reverted_file_is_shown_so_that_the_rest_is_checked_against_it() {
    for loses_disk in [false, true] {
        let (mut pull, _) = reviewed(bug(json!({}))).await;
        pull.repo.git(&["reset", "--hard", "HEAD~"]);
        if loses_disk {
            pull.lose_disk();
        }
        let model = ScriptedModel::clean();
        let result = pull.review(&model).await;
        let prompt = model.calls()[0].prompt();
        assert!(prompt.contains("undid the pull request's changes to: notes.txt"));
        assert!(prompt.contains(if loses_disk { "+echo $((price + discount))" } else { "2 -first note" }), "{prompt}");
        assert_eq!(result.coverage.reviewed, ["cart.sh"]);
    }
}

#[tokio::test]
async fn a_rerun_a_command_or_new_instructions_give_a_full_review() {
    let (mut pull, _) = reviewed(bug(json!({}))).await;
    for (trigger, prompt, calls) in [
        (Trigger::ReadyForReview, "", 0),
        (Trigger::Rerun, "", 1),
        (Trigger::Comment, "", 1),
        (Trigger::Synchronize, "Mind the money.", 1),
    ] {
        let model = ScriptedModel::clean();
        pull.run(&model, |job| (job.request.trigger, job.request.prompt) = (trigger, prompt.into())).await.unwrap();
        assert_eq!(
            model.calls().iter().filter(|call| call.prompt().contains("+first note")).count(),
            calls,
            "{trigger:?}"
        );
    }
}

#[tokio::test]
async fn a_failed_run_leaves_its_files_for_the_next_one() {
    let (mut pull, id) = reviewed(bug(json!({}))).await;
    pull.push(&[("other.txt", "one\nsecond note\n")]);
    pull.run(&ScriptedModel::sequence([no_findings().truncated()]), |_| {}).await.unwrap_err();
    pull.push(&[("third.txt", "third\n")]);
    let model = ScriptedModel::clean();
    assert_eq!(states(&pull.review(&model).await), [(&*id, FindingState::Open)]);
    assert!(model.calls()[0].prompt().contains("+second note"));
}

#[tokio::test]
async fn a_push_whose_set_up_fails_leaves_a_proof_standing() {
    let (mut pull, _) = reviewed(proved_bug()).await;
    pull.push(&[("notes.txt", "second note\n")]);
    let model = ScriptedModel::clean();
    let finding = pull.review_with(&model, json!({"setup": "exit 3"})).await.unwrap().findings.remove(0);
    assert_eq!((finding.is_open(), finding.fix_verified, judge_calls(&model).len()), (true, true, 0));
}
