//! The `dismiss` command. It needs neither Git nor the model.

use plori_review::settings::Settings;
use plori_review::text::clip;
use plori_review::{Dismissal, FindingState, PublicationKind, Report, ReviewDetails, TrackedFinding};

use crate::{Job, Reviewed};

pub(crate) fn dismiss(mut job: Job, others: &[Dismissal]) -> Reviewed {
    let dismissal = Dismissal { finding_id: job.request.finding_id.clone(), reason: job.request.reason.clone() };
    let id = dismissal.id();
    let is_named = |tracked: &TrackedFinding| tracked.finding.id == id && tracked.finding.state != FindingState::Fixed;
    let Some(mut state) = job.earlier.take().filter(|state| state.findings.iter().any(is_named)) else {
        let reason =
            format!("Nothing was dismissed: this pull request has no open finding with the id \"{}\".", clip(&id, 40));
        return job.report(&job.request.base_sha).skipped(PublicationKind::Note, reason).into();
    };

    for tracked in state.findings.iter_mut().filter(|tracked| tracked.finding.state == FindingState::New) {
        tracked.finding.state = FindingState::Open;
    }
    let notes = state.dismiss(&dismissal).map(memory_note).into_iter().collect();
    for other in others {
        state.dismiss(other);
    }

    // The comment is still that review's, whatever has been pushed since. It ranks just after it, and so before any
    // review that was asked for later and is still running.
    let report = Report {
        head_sha: state.head_sha.clone(),
        coverage: state.coverage.clone(),
        requested_at: state.requested_at + state.dismissals().count() as i64,
        ..job.report(&state.merge_base_sha)
    };
    let result = report.review(&state, ReviewDetails::default(), &Settings::default());
    state.prune();
    Reviewed { result, state: Some(state), notes }
}

fn memory_note(dismissed: &TrackedFinding) -> String {
    let (title, path) = (clip(&dismissed.finding.title, 100), clip(&dismissed.finding.path, 80));
    let reason = dismissed.closed_by.as_deref().filter(|reason| !reason.is_empty());
    let why = reason.map_or(".".into(), |reason| format!(": {reason}"));
    format!("A maintainer dismissed the finding \"{title}\" in {path}{why}")
}
