//! The `dismiss` command. It needs neither Git nor the model.

use plori_review::settings::Settings;
use plori_review::text::{clip, one_line};
use plori_review::{FindingState, PublicationKind, Report, ReviewDetails};

use crate::{Job, Reviewed};

pub(crate) fn dismiss(mut job: Job) -> Reviewed {
    let id = job.request.finding_id.trim().trim_matches('`').to_ascii_lowercase();
    let reason = clip(&one_line(&job.request.reason), 200).into_owned();
    let found = job.earlier.take().and_then(|state| {
        let index = state
            .findings
            .iter()
            .position(|tracked| tracked.finding.id == id && tracked.finding.state != FindingState::Fixed)?;
        Some((state, index))
    });
    let Some((mut state, index)) = found else {
        let reason =
            format!("Nothing was dismissed: this pull request has no open finding with the id \"{}\".", clip(&id, 40));
        return job.report(&job.request.base_sha).skipped(PublicationKind::Note, reason).into();
    };

    for tracked in state.findings.iter_mut().filter(|tracked| tracked.finding.state == FindingState::New) {
        tracked.finding.state = FindingState::Open;
    }
    let tracked = &mut state.findings[index];
    let (title, path) = (clip(&tracked.finding.title, 100), clip(&tracked.finding.path, 80));
    let why = if reason.is_empty() { ".".into() } else { format!(": {reason}") };
    let note = format!("A maintainer dismissed the finding \"{title}\" in {path}{why}");
    let notes = tracked.finding.is_open().then_some(note).into_iter().collect();
    tracked.close(FindingState::Dismissed, reason);

    // The comment still describes the commit that was reviewed, whatever has been pushed since.
    let report = Report {
        head_sha: state.head_sha.clone(),
        coverage: state.coverage.clone(),
        ..job.report(&state.merge_base_sha)
    };
    let result = report.review(&state, ReviewDetails::default(), &Settings::default());
    state.prune();
    Reviewed { result, state: Some(state), notes }
}
