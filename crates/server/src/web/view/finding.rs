//! One finding, with the diff around it and its proof.

use askama::Template;
use plori_review::diff::Line;
use plori_review::{Evidence, Finding, FindingState, Severity, Side, TrialOutcome};

use super::{format, markdown};

#[derive(Template)]
#[template(path = "parts/finding.html")]
pub(crate) struct FindingCard<'a> {
    finding: &'a Finding,
}

impl askama::filters::HtmlSafe for FindingCard<'_> {}

impl<'a> FindingCard<'a> {
    pub(crate) fn new(finding: &'a Finding) -> Self {
        Self { finding }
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
