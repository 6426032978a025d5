use plori_review::{Command, FindingState, Outcome, PublicationKind, ReviewResult, Trigger};
use plori_testkit::model::{ModelReply, ScriptedModel};
use serde_json::json;

use crate::harness::*;

async fn dismiss(pull: &mut Pull, id: &str) -> ReviewResult {
    let model = ScriptedModel::clean();
    let result = pull.run(&model, |job| {
        job.request.command = Command::Dismiss;
        (job.request.finding_id, job.request.reason) = (id.into(), "Discounts are negative here.".into());
    });
    let result = result.await.unwrap();
    assert_eq!(model.count(), 0);
    result
}

#[tokio::test]
async fn a_dismissed_finding_lifts_the_block_is_remembered_and_is_not_posted_in_other_words() {
    let mut pull = Pull::with_bug();
    let first =
        pull.review_with(&ScriptedModel::finding(bug(json!({}))), json!({"request-changes": true})).await.unwrap();
    assert!(first.publication.block);
    let mut made_meanwhile = pull.state.clone().unwrap();

    let result = dismiss(&mut pull, &first.findings[0].id.to_uppercase()).await;
    assert_eq!((result.findings[0].state, result.publication.block), (FindingState::Dismissed, false));
    assert_eq!(result.publication.threads[0].note, "**Dismissed:** Discounts are negative here.");
    made_meanwhile.keep_dismissals(pull.state.as_ref().unwrap());
    assert_eq!(made_meanwhile.findings[0].finding.state, FindingState::Dismissed);

    pull.push(&[("cart.sh", &format!("set -e\n{BUGGY}"))]);
    let model = ScriptedModel::finding(bug(json!({"line": 5, "title": "Totals grow"})));
    let result = pull.review(&model).await;
    assert!(model.calls()[0].prompt().contains("Discounts are negative here."));
    assert!(result.markdown.starts_with("No actionable findings.") && result.publication.comments.is_empty());
}

#[tokio::test]
async fn dismissing_an_unknown_id_says_so_and_changes_nothing() {
    let mut pull = Pull::with_bug();
    pull.review(&ScriptedModel::finding(bug(json!({})))).await;
    let before = pull.state.clone();
    let result = dismiss(&mut pull, "ffffff").await;
    assert_eq!((result.outcome, result.publication.kind), (Outcome::Skipped, PublicationKind::Note));
    assert!(result.markdown.contains("no open finding with the id \"ffffff\""));
    assert_eq!((pull.state, pull.memory), (before, vec![]));
}

#[tokio::test]
async fn a_summary_is_one_request_without_tools_and_names_what_did_not_fit() {
    let mut pull = Pull::with_bug();
    pull.push(&[("table.txt", &"a row\n".repeat(500))]);
    let model = ScriptedModel::sequence([ModelReply::text("Adds the discount. <img src=x>")]);
    let result = pull.run(&model, |job| {
        (job.request.command, job.request.trigger) = (Command::Summary, Trigger::Comment);
        job.request.settings.insert("max-diff-size".into(), 1000.into());
    });
    let result = result.await.unwrap();
    assert_eq!(
        (model.count(), model.calls()[0].tools.len(), result.publication.kind),
        (1, 0, PublicationKind::Summary)
    );
    assert!(result.markdown.starts_with("Adds the discount. &lt;img src=x>"));
    assert_eq!((&*result.coverage.skipped[0].path, pull.state), ("table.txt", None));
}
