//! Brings earlier findings to the new head, and collects the evidence that one may be fixed.

use std::collections::HashMap;

use futures::future::join_all;
use plori_review::diff::Status;
use plori_review::text::clip;
use plori_review::{
    Event, Evidence, Failure, FindingState, Revision, SessionState, Side, Source, Step, TrackedFinding, Trial,
    TrialOutcome,
};

use crate::prove::on_head;
use crate::run::Run;

/// How many newly changed files are searched for a finding whose own file has gone.
const MOVE_CANDIDATES: usize = 50;

#[derive(Default)]
pub(crate) struct Carried {
    pub findings: Vec<TrackedFinding>,
    /// Why the judge should look at an open finding again, by id. Nothing else can close one.
    pub doubts: HashMap<String, Vec<String>>,
}

pub(crate) async fn follow_earlier_findings(run: &Run) -> Result<Carried, Failure> {
    let Some(earlier) = &run.job.earlier else { return Ok(Carried::default()) };
    let mut carried = Carried { findings: earlier.findings.clone(), ..Carried::default() };
    for tracked in carried.findings.iter_mut().filter(|tracked| tracked.finding.state != FindingState::Fixed) {
        let quote = clip(&tracked.quote, 1500).into_owned();
        let doubt = match find_file(run, earlier, tracked).await? {
            Some((path, source)) => {
                let hunks = run.change.hunks(&path);
                tracked.finding.path = path;
                (!tracked.follow(&source, hunks))
                    .then(|| format!("Its code changed. It was about these lines:\n{quote}"))
            }
            None => Some(format!("Its file is gone. It was about these lines:\n{quote}")),
        };
        if !tracked.finding.is_open() {
            continue;
        }
        tracked.finding.state = FindingState::Open;
        if let Some(doubt) = doubt {
            // The suggestion was written to replace other lines.
            (tracked.finding.suggestion, tracked.finding.fix_verified) = (None, false);
            carried.doubts.entry(tracked.finding.id.clone()).or_default().push(doubt);
        }
    }
    Ok(carried)
}

/// Where the finding's code is now: in the same file under any name, or moved into a newly changed one.
async fn find_file(
    run: &Run,
    earlier: &SessionState,
    tracked: &TrackedFinding,
) -> Result<Option<(String, Source)>, Failure> {
    let (old_path, side) = (&tracked.finding.path, tracked.finding.side);
    let base_path = earlier.files.get(old_path).map_or(Some(old_path), |file| file.base_path.as_ref());
    let renamed = base_path.map(|base_path| run.change.path_now(base_path).unwrap_or(base_path));
    let mut same_file = None;
    for path in renamed.into_iter().chain([old_path.as_str()]) {
        if let Some(source) = run.source(path, side).await? {
            same_file = Some((path.to_owned(), source));
            break;
        }
    }
    if same_file.is_some() || side == Side::Old {
        return Ok(same_file);
    }
    let is_new = |path: &&String| !earlier.files.contains_key(*path);
    let present = run.change.diffs.iter().filter(|diff| diff.file.status != Status::Deleted);
    let candidates: Vec<&String> = present.map(|diff| &diff.file.path).filter(is_new).take(MOVE_CANDIDATES).collect();
    for path in candidates {
        if let Some(source) = run.source(path, side).await?.filter(|source| tracked.is_quoted_in(source)) {
            return Ok(Some((path.clone(), source)));
        }
    }
    Ok(None)
}

impl Carried {
    pub fn doubt(&mut self, named_fixed: &[String]) {
        for tracked in self.findings.iter().filter(|tracked| tracked.finding.is_open()) {
            if named_fixed.contains(&tracked.finding.id) {
                self.doubts
                    .entry(tracked.finding.id.clone())
                    .or_default()
                    .push("The reviewer believes that it is fixed.".into());
            }
        }
    }

    pub async fn rerun_reproducers(&mut self, run: &Run) {
        let is_due = |tracked: &&mut TrackedFinding| {
            let last = tracked.finding.proof.as_ref().and_then(|proof| proof.trial(Revision::Head));
            tracked.finding.is_open() && last.is_some_and(|last| last.commit != run.job.request.head_sha)
        };
        let reruns: Vec<_> = self.findings.iter_mut().filter(is_due).map(|tracked| rerun(run, tracked)).collect();
        if !reruns.is_empty() {
            run.emit(Event::Step { step: Step::Prove });
        }
        for (id, doubt) in join_all(reruns).await.into_iter().flatten() {
            self.doubts.entry(id).or_default().push(doubt);
        }
    }
}

/// Gives the finding's id and what changed, if its reproducer ends differently on this head.
async fn rerun(run: &Run, tracked: &mut TrackedFinding) -> Option<(String, String)> {
    let (lab, finding) = (run.lab()?, &mut tracked.finding);
    let proof = finding.proof.as_mut()?;
    let _turn = run.shared.proofs.acquire().await;
    let now = on_head(run, lab, &proof.repro).await;
    // A failed set-up or a killed process says nothing about the finding. Its proof stands until the next push.
    if now.outcome == TrialOutcome::CannotStart && now.exit_code.is_none() {
        return None;
    }
    let last: &mut Trial = proof.trials.iter_mut().find(|trial| trial.revision == Revision::Head)?;
    let is_same = now.ended_like(last);
    let doubt = match now.outcome {
        TrialOutcome::Failed => "Its reproducer now fails in a different way.".into(),
        outcome => format!("Its reproducer now {}.", outcome.label()),
    };
    *last = now;
    if is_same {
        return None;
    }
    // What the suggestion did to another failure says nothing about this one.
    proof.trials.retain(|trial| trial.revision != Revision::HeadWithSuggestion);
    finding.fix_verified = false;
    finding.evidence = if finding.evidence == Evidence::Reproduced { proof.evidence() } else { Evidence::Traced };
    Some((finding.id.clone(), doubt))
}
