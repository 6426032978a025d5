use plori_review::{Evidence, FailureCode, Finding, Revision, TrialOutcome};
use plori_testkit::model::{ModelReply, ScriptedModel};
use serde_json::{Value, json};

use crate::harness::*;

const FIX: &str = "echo $((price - discount))";
const BAD_FIX: &str = "echo $((price * discount))";

async fn prove(fields: Value) -> Finding {
    let mut result = Pull::with_bug().review(&ScriptedModel::finding(bug(fields))).await;
    result.findings.remove(0)
}

fn outcomes(finding: &Finding) -> [Option<TrialOutcome>; 3] {
    let proof = finding.proof.as_ref().unwrap();
    [Revision::MergeBase, Revision::Head, Revision::HeadWithSuggestion].map(|revision| proof.outcome(revision))
}

const PASSED: Option<TrialOutcome> = Some(TrialOutcome::Passed);
const FAILED: Option<TrialOutcome> = Some(TrialOutcome::Failed);

#[tokio::test]
async fn passing_before_and_failing_after_is_reproduced() {
    let finding =
        prove(json!({"repro": {"command": "sh t/check.sh", "files": [{"path": "./t/check.sh", "content": CHECK}]}}))
            .await;
    assert_eq!((finding.evidence, finding.fix_verified), (Evidence::Reproduced, false));
    assert_eq!(outcomes(&finding), [PASSED, FAILED, None]);
    assert_eq!(finding.proof.unwrap().trial(Revision::Head).unwrap().output, "expected 90, got 110\n");
}

#[tokio::test]
async fn a_suggestion_that_makes_it_pass_is_verified_whatever_the_merge_base_does() {
    assert!(prove(proved_bug()).await.fix_verified);

    let mut pull = Pull::on_base(&[("README", "shop")]);
    pull.push(&[("cart.sh", BUGGY)]);
    let finding = pull.review(&ScriptedModel::finding(proved_bug())).await.findings.remove(0);
    assert_eq!((finding.evidence, finding.fix_verified), (Evidence::Reproduced, true));
    assert_eq!(outcomes(&finding), [FAILED, FAILED, PASSED]);
}

#[tokio::test]
async fn a_suggestion_that_leaves_it_failing_is_not_offered() {
    let mut pull = Pull::with_bug();
    let result =
        pull.review(&ScriptedModel::finding(bug(json!({"repro": {"command": CHECK}, "suggestion": BAD_FIX})))).await;
    let finding = &result.findings[0];
    assert_eq!((finding.evidence, finding.fix_verified, &finding.suggestion), (Evidence::Reproduced, false, &None));
    assert!(!result.publication.comments[0].body.contains("```suggestion") && !result.markdown.contains(BAD_FIX));
}

#[tokio::test]
async fn failing_everywhere_proves_nothing() {
    for (suggestion, fixed) in [(json!(null), None), (json!(FIX), FAILED)] {
        let finding = prove(json!({"repro": {"command": "exit 1"}, "suggestion": suggestion})).await;
        assert_eq!((finding.evidence, outcomes(&finding)), (Evidence::Traced, [FAILED, FAILED, fixed]));
    }
}

#[tokio::test]
async fn a_reproducer_that_proves_nothing_goes_back_once_to_be_mended() {
    for (command, told) in [("echo no module; exit 1", "fails before the change too"), ("no-module", "cannot start")] {
        let broken = ModelReply::review(json!([bug(json!({"repro": {"command": command}}))]));
        let mended = ModelReply::review(json!([proved_bug()]));
        for (second, evidence) in [(broken.clone(), Evidence::Traced), (mended, Evidence::Reproduced)] {
            let model = script(vec![broken.clone(), second], ModelReply::confirm());
            assert_eq!((Pull::with_bug().review(&model).await.findings[0].evidence, model.count()), (evidence, 3));
            let objection = model.calls()[1].last_text().to_owned();
            assert!(objection.contains(told) && objection.contains("module"), "{objection}");
        }
    }
}

#[tokio::test]
async fn a_reproducer_that_cannot_start_or_is_killed_proves_nothing() {
    for ending in ["no-such-program", "./cart.sh", "kill -9 $$"] {
        let finding =
            prove(json!({"repro": {"command": format!("grep -q 'price -' cart.sh || {ending}")}, "suggestion": FIX}))
                .await;
        assert_eq!(
            (finding.evidence, outcomes(&finding)),
            (Evidence::Traced, [None, Some(TrialOutcome::CannotStart), None]),
            "{ending}"
        );
    }
}

#[tokio::test]
async fn failed_set_up_proves_nothing_and_names_its_cause() {
    let mut pull = Pull::with_bug_and(&[(".github/plori.yml", "setup: echo no such package; exit 3")]);
    let result = pull.review(&ScriptedModel::finding(proved_bug())).await;
    assert_eq!(outcomes(&result.findings[0]), [None, Some(TrialOutcome::CannotStart), None]);
    assert!(result.markdown.contains("no such package"), "{}", result.markdown);
}

#[tokio::test]
async fn an_unsteady_reproducer_proves_nothing() {
    // Clean layers share only the clock: this fails until a moment that its first run sleeps past.
    let model = ScriptedModel::start(|call| {
        if call.is_judge() {
            return ModelReply::confirm();
        }
        match call.tool_results().first().and_then(|result| result.lines().last()?.parse::<u64>().ok()) {
            None => ModelReply::call("run", json!({"command": "date +%s"})),
            Some(now) => {
                let command = format!(
                    "late() {{ [ $(date +%s) -ge {} ]; }}; late && exit 0; until late; do sleep 0.2; done; exit 1",
                    now + 6
                );
                ModelReply::review(json!([bug(json!({"repro": {"command": command}}))]))
            }
        }
    });
    let finding = Pull::with_bug().review(&model).await.findings.remove(0);
    assert_eq!((finding.evidence, outcomes(&finding)), (Evidence::Traced, [None, Some(TrialOutcome::Unsteady), None]));
}

#[tokio::test]
async fn a_refuted_finding_goes_back_once_and_is_never_posted() {
    let refuted = ModelReply::review(json!([bug(json!({"repro": {"command": "echo all is well"}}))]));
    let without_reproducer = ModelReply::review(json!([bug(json!({}))]));
    for second in [refuted.clone(), without_reproducer] {
        let model = script(vec![refuted.clone(), second], ModelReply::confirm());
        let result = Pull::with_bug().review(&model).await;
        assert!(result.findings.is_empty());
        assert_eq!((model.count(), judge_calls(&model).len()), (2, 0));
        assert!(
            model.calls()[1].last_text().contains("refuted") && model.calls()[1].last_text().contains("all is well")
        );
    }
    let model = script(vec![refuted, ModelReply::review(json!([proved_bug()]))], ModelReply::confirm());
    assert_eq!(Pull::with_bug().review(&model).await.findings[0].evidence, Evidence::Reproduced);
}

#[tokio::test]
async fn a_refuted_finding_does_not_take_another_on_its_lines_with_it() {
    let (refuted, other) = (bug(json!({"repro": {"command": "true"}})), bug(json!({"title": "Another fault"})));
    let replies = vec![ModelReply::review(json!([refuted, other])), ModelReply::review(json!([other]))];
    let findings = Pull::with_bug().review(&script(replies, ModelReply::confirm())).await.findings;
    assert_eq!(findings.iter().map(|finding| &*finding.title).collect::<Vec<_>>(), ["Another fault"]);
}

#[tokio::test]
async fn the_reviewers_own_edits_do_not_reach_a_proof() {
    let tamper = ModelReply::call(
        "run",
        json!({"command": "echo 'echo 90' > cart.sh; touch planted $PLORI_SCRATCH/planted; sh cart.sh"}),
    );
    let command = format!("[ -e planted -o -e $PLORI_SCRATCH/planted ] && exit 0; {CHECK}");
    let model = script(
        vec![tamper, ModelReply::review(json!([bug(json!({"repro": {"command": command}}))]))],
        ModelReply::confirm(),
    );
    let result = Pull::with_bug().review(&model).await;
    assert!(model.calls()[1].last_text().ends_with("90\n"));
    assert_eq!(outcomes(&result.findings[0]), [PASSED, FAILED, None]);
}

#[tokio::test]
async fn a_reproducer_may_not_replace_the_code_under_review_or_leave_the_checkout() {
    for path in ["cart.sh", "../outside", "/etc/outside", ".git/config"] {
        let repro = json!({"command": CHECK, "files": [{"path": path, "content": "echo 0"}]});
        let model = ScriptedModel::finding(bug(json!({"repro": repro, "suggestion": FIX})));
        let finding = Pull::with_bug().review(&model).await.findings.remove(0);
        assert_eq!((finding.evidence, finding.proof), (Evidence::Traced, None));
        assert!(model.calls()[1].last_text().contains(path));
    }
}

#[tokio::test]
async fn the_judge_starts_afresh_with_the_proof_and_only_what_it_confirms_is_posted() {
    let remark = ModelReply::call("grep", json!({"pattern": "a-private-hunch"}));
    let model = script(vec![remark, ModelReply::review(json!([proved_bug()]))], ModelReply::reject("Intended."));
    let result = Pull::with_bug().run(&model, |job| job.request.prompt = "Mind the money.".into()).await.unwrap();
    assert!(result.findings.is_empty() && result.markdown.starts_with("No actionable findings."));
    let judge = &judge_calls(&model)[0];
    assert!(
        judge.prompt().contains("expected 90, got 110") && judge.prompt().contains("4 +echo $((price + discount))")
    );
    assert!(judge.system.contains("Mind the money.") && !judge.raw.contains("a-private-hunch"));
    assert!(judge.has_tool("run") && !judge.has_tool("submit_review"));
}

#[tokio::test]
async fn a_judge_that_gives_no_verdict_fails_the_run() {
    let model = script(vec![ModelReply::review(json!([bug(json!({}))]))], ModelReply::text("Hard to say."));
    assert_eq!(Pull::with_bug().run(&model, |_| {}).await.unwrap_err().code, FailureCode::InvalidReview);
}

#[tokio::test]
async fn without_a_sandbox_it_reviews_without_run_and_says_so() {
    let mut pull = Pull::with_bug();
    pull.has_sandbox = false;
    let model = ScriptedModel::finding(proved_bug());
    let result = pull.review(&model).await;
    assert_eq!(result.findings[0].evidence, Evidence::Traced);
    assert!(!model.calls()[0].has_tool("run") && result.markdown.contains("no sandbox"));
}
