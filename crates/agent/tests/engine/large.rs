use plori_review::FailureCode;
use plori_testkit::model::{ModelCall, ModelReply, ScriptedModel};
use serde_json::json;

use crate::harness::*;

fn pull_of(files: usize, lines: usize) -> Pull {
    let pull = Pull::on_base(&[("cart.sh", SOUND)]);
    for file in 0..files {
        pull.repo.write(
            format!("app/m{}/f{file:04}.txt", file / 50),
            (0..lines).map(|line| format!("item {file} {line}\n")).collect::<String>(),
        );
    }
    pull.push(&[("cart.sh", BUGGY), ("zz/last.sh", BUGGY)]);
    pull
}

fn lines_seen(model: &ScriptedModel) -> usize {
    reviewer_calls(model)
        .iter()
        .filter(|call| call.turn() == 0)
        .map(|call| call.prompt().matches(" +item ").count())
        .sum()
}

#[tokio::test]
async fn a_thousand_files_and_fifty_thousand_lines_all_reach_the_model_behind_one_prefix() {
    let model = ScriptedModel::start(|call| match () {
        _ if call.is_judge() => ModelReply::confirm(),
        _ if call.prompt().contains("=== zz/last.sh") => {
            ModelReply::review(json!([bug(json!({"path": "zz/last.sh"}))]))
        }
        _ => no_findings(),
    });
    let result = pull_of(1000, 50).review(&model).await;
    assert_eq!((lines_seen(&model), result.coverage.reviewed.len()), (50_000, 1002));
    assert_eq!(result.publication.comments[0].path, "zz/last.sh");
    let calls = reviewer_calls(&model);
    assert!(calls.len() > 1);
    let prefix = |call: &ModelCall| call.raw.split_once("Others are reviewing").unwrap().0.to_owned();
    assert!(prefix(&calls[0]).contains("Repository: octo/shop"));
    assert!(calls.iter().all(|call| prefix(call) == prefix(&calls[0]) && call.body["tools"] == calls[0].body["tools"]));
}

#[tokio::test]
async fn one_file_is_split_to_keep_every_request_within_a_small_budget() {
    let model = ScriptedModel::clean();
    pull_of(1, 3000).review_with(&model, json!({"estimated-request-token-budget": "8000"})).await.unwrap();
    assert_eq!(lines_seen(&model), 3000);
    assert!(model.calls().iter().all(|call| call.raw.len().div_ceil(3) + 500 + 1000 <= 8000));
}

#[tokio::test]
async fn a_providers_overflow_splits_the_bundle() {
    let model = ScriptedModel::start(|call| match call.raw.len() > 20_000 {
        true => ModelReply::error(400, "This model's maximum context length is 5000 tokens."),
        false => no_findings(),
    });
    pull_of(20, 100).review(&model).await;
    let accepted = model.calls().into_iter().filter(|call| call.raw.len() <= 20_000);
    assert_eq!(accepted.map(|call| call.prompt().matches(" +item ").count()).sum::<usize>(), 2000);
}

#[tokio::test]
async fn the_same_bug_from_two_bundles_is_one_finding() {
    let model = ScriptedModel::start(|call| match call.is_judge() {
        true => ModelReply::confirm(),
        false => ModelReply::review(json!([bug(json!({"title": format!("Wording {}", call.index)}))])),
    });
    let result = pull_of(2, 40).review_with(&model, json!({"max-diff-size": 1000})).await.unwrap();
    assert!(reviewer_calls(&model).len() > 1);
    assert_eq!(result.findings.len(), 1);
}

#[tokio::test]
async fn a_diff_past_the_runs_budget_fails_before_any_request_and_says_how_to_narrow_it() {
    let model = ScriptedModel::clean();
    let failure = pull_of(20, 100).review_with(&model, json!({"run-token-budget": "5000"})).await.unwrap_err();
    assert_eq!((failure.code, model.count()), (FailureCode::TokenLimit, 0));
    assert!(failure.message.contains("skip-paths"));
}

#[tokio::test]
async fn a_budget_too_small_for_the_prompt_fails_without_a_request() {
    let model = ScriptedModel::clean();
    let failure =
        Pull::with_bug().review_with(&model, json!({"estimated-request-token-budget": "500"})).await.unwrap_err();
    assert_eq!((failure.code, model.count()), (FailureCode::TooLarge, 0));
    assert!(failure.message.contains("estimated-request-token-budget"));
}

#[tokio::test]
async fn a_full_conversation_goes_on_from_notes_with_the_whole_diff() {
    let table: String = (1..=2000).map(|n| format!("row {n} of a long table\n")).collect();
    let model = ScriptedModel::start(|call| match call.prompt().contains("<notes>") {
        true => no_findings(),
        false => ModelReply::call(
            "read_file",
            json!({"path": "table.txt", "start_line": call.turn() * 200 + 1, "end_line": call.turn() * 200 + 200}),
        ),
    });
    let mut pull = Pull::with_bug_and(&[("table.txt", &table)]);
    pull.review_with(&model, json!({"estimated-request-token-budget": "8000"})).await.unwrap();
    let last = model.calls().pop().unwrap();
    assert_eq!(last.turn(), 0);
    assert!(last.prompt().contains("4 +echo $((price + discount))") && last.prompt().contains("of a long table"));
}
