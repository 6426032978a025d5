use plori_review::settings::{Number, Settings};
use plori_review::*;

use crate::text::{HOSTILE, active_content};
use crate::{finding, source};

fn render(findings: Vec<Finding>, settings: &Settings, change: impl FnOnce(&mut Report)) -> ReviewResult {
    let (head, base): (CommitId, CommitId) = ("b".repeat(40).parse().unwrap(), "a".repeat(40).parse().unwrap());
    let code = source(&"total += discount\n".repeat(400));
    let details =
        ReviewDetails { anchorable: findings.iter().map(|finding| finding.id.clone()).collect(), ..Default::default() };
    let state = SessionState {
        head_sha: head.clone(),
        merge_base_sha: base.clone(),
        instructions_digest: String::new(),
        files: Default::default(),
        findings: findings.into_iter().map(|finding| TrackedFinding::new(finding, &code, &[])).collect(),
        coverage: Coverage::default(),
        request_changes: settings.request_changes,
        requested_at: 1,
    };
    let (links, notices, coverage, usage) = Default::default();
    let mut report = Report { head_sha: head, merge_base_sha: base, requested_at: 1, links, notices, coverage, usage };
    change(&mut report);
    report.review(&state, details, settings)
}

fn proved(mut finding: Finding, text: &str) -> Finding {
    let trial = |revision, commit: &str, outcome, exit_code, output: &str| Trial {
        revision,
        commit: commit.repeat(40).parse().unwrap(),
        outcome,
        exit_code: Some(exit_code),
        output: output.into(),
        duration_ms: 1,
    };
    finding.suggestion = Some("total -= discount".into());
    finding.apply_proof(Proof {
        repro: Reproducer {
            command: "python3 check.py".into(),
            files: vec![ReproFile { path: "check.py".into(), content: text.into() }],
        },
        trials: vec![
            trial(Revision::MergeBase, "a", TrialOutcome::Passed, 0, ""),
            trial(Revision::Head, "b", TrialOutcome::Failed, 1, text),
            trial(Revision::HeadWithSuggestion, "b", TrialOutcome::Passed, 0, ""),
        ],
    });
    finding
}

#[test]
fn the_comment_leads_with_the_worst_finding_and_ends_with_one_footer_line() {
    let minor = Finding { id: "000001".into(), severity: Severity::Low, title: "Rounds down".into(), ..finding(1, 2) };
    let result = render(vec![minor, proved(finding(12, 12), "assert total() == 90")], &Settings::default(), |report| {
        report.links = Links { run_url: Some("https://p.example/r".into()), claim_url: None, free_runs_left: Some(2) };
        report.coverage.skipped.push(SkippedFile { path: "Cargo.lock".into(), reason: "lock file".into() });
    });
    insta::assert_snapshot!("marker", result.markdown);
    insta::assert_snapshot!("inline", result.publication.comments[0].body);
}

#[test]
fn model_text_does_nothing_wherever_it_is_shown() {
    let hostile =
        Finding { title: HOSTILE.into(), body: HOSTILE.into(), path: "`@someone <b>".into(), ..finding(1, 1) };
    let hostile = Finding { suggestion: Some(HOSTILE.into()), ..proved(hostile, HOSTILE) };
    let result = render(vec![hostile], &Settings::default(), |report| report.notices.push(HOSTILE.into()));
    let ours = ["<details><summary>Reproducer and output</summary>", "</details>", "<sub>", "</sub>"];
    assert_eq!(active_content(&result.markdown), ours);
    assert_eq!(active_content(&result.publication.comments[0].body), ours);
}

#[test]
fn huge_findings_are_clipped_to_fit_but_all_are_listed_and_kept_whole_in_the_result() {
    for (count, text) in
        [(1, "x".repeat(70_000)), (1, "错".repeat(55_000)), (30, "<".repeat(9000)), (200, "\"错".repeat(500))]
    {
        let numbered = |n: u32| Finding {
            id: format!("{n:06}"),
            title: text.clone(),
            body: text.clone(),
            ..proved(finding(n, n), &text)
        };
        let settings = Settings { max_comments: Number(1000), ..Settings::default() };
        let result =
            render((1..=count).map(numbered).collect(), &settings, |report| report.notices = vec![text.clone(); 20]);
        assert!(
            result.markdown.len() < 120_000 && result.markdown.chars().count() < 65_000,
            "{}",
            result.markdown.len()
        );
        assert!(serde_json::to_string(&result.publication).unwrap().len() < 60_000);
        assert!((1..=count).all(|n| result.markdown.contains(&format!("`{n:06}`"))));
        assert_eq!(result.findings[0].body, text);
    }
}

#[test]
fn only_an_open_high_finding_blocks_or_fails_and_only_when_asked() {
    let strict = Settings { request_changes: true, fail_on_high: true, ..Settings::default() };
    for (finding, settings, expected) in [
        (finding(1, 1), &strict, true),
        (finding(1, 1), &Settings::default(), false),
        (Finding { severity: Severity::Medium, ..finding(1, 1) }, &strict, false),
        (Finding { state: FindingState::Dismissed, ..finding(1, 1) }, &strict, false),
    ] {
        let result = render(vec![finding], settings, |_| {});
        assert_eq!((result.publication.block, result.fails_check), (expected, expected));
    }
}

#[test]
fn max_comments_limits_inline_comments_and_not_the_list() {
    let findings = || (1..=3).map(|n| Finding { id: format!("{n:06}"), ..finding(n, n) }).collect();
    for limit in [0, 2] {
        let result = render(findings(), &Settings { max_comments: Number(limit), ..Settings::default() }, |_| {});
        assert_eq!(result.publication.comments.len() as u64, limit);
        assert_eq!(result.markdown.matches("The discount is added").count(), 3);
    }
}
