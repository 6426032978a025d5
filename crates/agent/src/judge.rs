//! A fresh conversation tries to refute each new finding, and looks again at each doubted one.

use std::collections::HashSet;

use futures::future::try_join_all;
use plori_review::submission::{SubmittedVerdict, Verdict};
use plori_review::text::clip;
use plori_review::{Event, Evidence, Failure, Finding, FindingState, Step, TrackedFinding, digest};

use crate::carry::Carried;
use crate::dialogue::{Dialogue, Stop};
use crate::model::does_not_fit;
use crate::prompts::{self, Case, Question};
use crate::run::Run;
use crate::tools::Role;

const DIFF_ALLOWANCE_BYTES: usize = 24_000;
const MIN_DIFF_ALLOWANCE_BYTES: usize = 600;
const ID_LENGTH: usize = 6;

/// A new finding, and the conversation that it came from.
type Candidate = (usize, TrackedFinding);

/// The session's findings after this run, and the ids of those that it closed.
pub(crate) async fn settle(
    run: &Run,
    carried: Carried,
    submitted: Vec<Vec<TrackedFinding>>,
) -> Result<(Vec<TrackedFinding>, HashSet<String>), Failure> {
    let Carried { mut findings, doubts } = carried;
    let candidates = without_repeats(submitted);
    if !doubts.is_empty() || !candidates.is_empty() {
        run.emit(Event::Step { step: Step::Judge });
    }

    // Doubts come first: a finding on the code of one that turns out to be fixed is a new finding.
    let doubted = findings.iter().filter_map(|tracked| Some((tracked, doubts.get(&tracked.finding.id)?)));
    let cases: Vec<Case<'_>> =
        doubted.map(|(tracked, reasons)| Case { tracked, question: Question::IsItStillThere { reasons } }).collect();
    let verdicts = judge_all(run, &cases).await?;
    let rejected = cases.iter().zip(verdicts).filter(|(_, verdict)| verdict.verdict == Verdict::Rejected);
    let just_fixed: HashSet<String> = rejected.map(|(case, _)| case.tracked.finding.id.clone()).collect();
    for tracked in findings.iter_mut().filter(|tracked| just_fixed.contains(&tracked.finding.id)) {
        tracked.close(FindingState::Fixed, run.job.request.head_sha.short().into());
    }

    let mut cases = Vec::new();
    for (index, (origin, tracked)) in candidates.iter().enumerate() {
        let rivals = candidates[..index].iter().filter(|(other, _)| other != origin).map(|(_, rival)| rival);
        let reported = findings.iter().chain(rivals).map(|other| &other.finding);
        let neighbours = reported.filter(|other| is_on_same_code(other, &tracked.finding)).collect();
        cases.push(Case { tracked, question: Question::IsItReal { neighbours } });
    }
    let verdicts = judge_all(run, &cases).await?;

    let mut origins: Vec<Option<usize>> = vec![None; findings.len()];
    for ((origin, mut tracked), verdict) in candidates.into_iter().zip(verdicts) {
        if verdict.verdict == Verdict::Rejected {
            continue;
        }
        let others = findings.iter_mut().zip(&origins).filter(|(_, other)| **other != Some(origin));
        match others
            .map(|(other, _)| other)
            .find(|other| !verdict.distinct && is_on_same_code(&other.finding, &tracked.finding))
        {
            Some(same) => strengthen(same, tracked),
            None => {
                tracked.finding.id = new_id(run, &tracked, &findings);
                findings.push(tracked);
                origins.push(Some(origin));
            }
        }
    }
    Ok((findings, just_fixed))
}

/// Best evidence first, so that a merge keeps the best wording. The same words on the same code need no judge.
fn without_repeats(submitted: Vec<Vec<TrackedFinding>>) -> Vec<Candidate> {
    let numbered = submitted
        .into_iter()
        .enumerate()
        .flat_map(|(origin, findings)| findings.into_iter().map(move |tracked| (origin, tracked)));
    let mut all: Vec<Candidate> = numbered.collect();
    all.sort_by_key(|(_, tracked)| (tracked.finding.evidence, tracked.finding.severity));
    let mut kept: Vec<Candidate> = Vec::new();
    for (origin, tracked) in all {
        let repeats = |(_, other): &Candidate| {
            other.finding.overlaps(&tracked.finding) && other.finding.title == tracked.finding.title
        };
        if !kept.iter().any(repeats) {
            kept.push((origin, tracked));
        }
    }
    kept
}

fn is_on_same_code(reported: &Finding, new: &Finding) -> bool {
    reported.state != FindingState::Fixed && reported.overlaps(new)
}

/// An open finding that is reported again with a proof takes that proof, and keeps its id and words.
fn strengthen(same: &mut TrackedFinding, repeat: TrackedFinding) {
    if same.finding.is_open()
        && same.finding.evidence == Evidence::Traced
        && repeat.finding.evidence == Evidence::Reproduced
    {
        let Finding { id, state, title, body, severity, .. } = same.finding.clone();
        *same = TrackedFinding { finding: Finding { id, state, title, body, severity, ..repeat.finding }, ..repeat };
    }
}

/// The same for the same code and words, so that a lost session does not start second threads.
fn new_id(run: &Run, tracked: &TrackedFinding, taken: &[TrackedFinding]) -> String {
    let mut id =
        digest([run.job.request.repository.as_str(), &tracked.finding.path, &tracked.quote, &tracked.finding.title]);
    while taken.iter().any(|other| id.starts_with(&other.finding.id)) {
        id = digest([id.as_str()]);
    }
    id[..ID_LENGTH].into()
}

async fn judge_all(run: &Run, cases: &[Case<'_>]) -> Result<Vec<SubmittedVerdict>, Failure> {
    let judging: Vec<_> = cases.iter().map(|case| judge(run, case)).collect();
    try_join_all(judging).await
}

async fn judge(run: &Run, case: &Case<'_>) -> Result<SubmittedVerdict, Failure> {
    let _turn = run.shared.conversations.acquire().await;
    let finding = &case.tracked.finding;
    let source = run.source(&finding.path, finding.side).await?;
    let mut allowance = DIFF_ALLOWANCE_BYTES;
    loop {
        let with_tools = run.uses_tools();
        let mut opening = prompts::open(run, Role::Judge, with_tools);
        opening.mark_shared_prefix();
        allowance = allowance.min(run.client.room(&opening) / 3).max(MIN_DIFF_ALLOWANCE_BYTES);
        opening.push_user(case.render(run, source.as_ref(), allowance).as_str());
        let label = format!("judge {}", clip(&finding.place(), 100));
        match Dialogue::new(run, Role::Judge, label, opening, with_tools).answer::<SubmittedVerdict>().await {
            Ok(verdict) => {
                let confirmed = verdict.verdict == Verdict::Confirmed;
                run.emit(Event::Verdict { title: finding.title.clone(), confirmed, reason: verdict.reason.clone() });
                return Ok(verdict);
            }
            Err(Stop::Failed(failure)) => return Err(failure),
            Err(Stop::ToolsRejected) => run.give_up_tools(),
            Err(Stop::TooLarge(_)) if allowance > MIN_DIFF_ALLOWANCE_BYTES => allowance /= 3,
            Err(Stop::TooLarge(reason)) => {
                return Err(does_not_fit(&format!("The finding at {}", finding.place()), &reason));
            }
        }
    }
}
