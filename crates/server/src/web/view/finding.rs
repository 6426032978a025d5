//! One finding, with the diff around it and its proof.

use askama::Template;
use plori_review::diff::Line;
use plori_review::{Evidence, Finding, FindingState, ReviewResult, Revision, Severity, Side, Trial, TrialOutcome};
use plori_store::dashboard::Repository;
use url::Url;

use super::{format, markdown};

#[derive(Template)]
#[template(path = "parts/finding.html")]
pub(crate) struct FindingCard<'a> {
    finding: &'a Finding,
    on_github: String,
}

impl askama::filters::HtmlSafe for FindingCard<'_> {}

impl<'a> FindingCard<'a> {
    pub(crate) fn new(finding: &'a Finding, review: &ReviewResult, repository: &Repository) -> Self {
        let commit = if finding.side == Side::Old { &review.merge_base_sha } else { &review.head_sha };
        let file =
            Url::parse(&format!("{}/{}/blob/{commit}", repository.host, repository.name)).ok().and_then(|mut url| {
                url.path_segments_mut().ok()?.extend(finding.path.split('/'));
                Some(format!("{url}#L{}-L{}", finding.line, finding.end_line))
            });
        Self { finding, on_github: file.unwrap_or_default() }
    }

    /// That output is the evidence, so it starts unfolded.
    fn shows_the_failure(&self, trial: &Trial) -> bool {
        let proves = self.finding.is_open() && self.finding.evidence == Evidence::Reproduced;
        proves && trial.revision == Revision::Head && !trial.output.is_empty()
    }

    fn severity_tone(&self) -> &'static str {
        match self.finding.severity {
            _ if !self.finding.is_open() => "plain",
            Severity::High => "bad",
            Severity::Medium => "warn",
            Severity::Low | Severity::Suggestion => "plain",
        }
    }

    fn place(&self) -> String {
        let Finding { path, line, end_line, side, .. } = self.finding;
        let range = if end_line > line { format!("{line}–{end_line}") } else { line.to_string() };
        format!("{path}:{range}{}", if *side == Side::Old { " (removed)" } else { "" })
    }

    fn change(line: &Line) -> &'static str {
        match line.sign() {
            '+' => "added",
            '-' => "removed",
            _ => "",
        }
    }

    fn trial_tone(outcome: &TrialOutcome) -> &'static str {
        match outcome {
            TrialOutcome::Passed => "good",
            TrialOutcome::Failed => "bad",
            TrialOutcome::Unsteady | TrialOutcome::CannotStart => "warn",
        }
    }
}
