//! What the judge is shown: one finding, its proof, and the code it is about.

use plori_review::bundle::{Bundle, Part, shown_path};
use plori_review::text::{clip, clip_middle};
use plori_review::{Finding, Proof, Side, Source, TrackedFinding, TrialOutcome};

use super::{path_list, pull_request, tagged};
use crate::run::Run;

const CODE_CONTEXT_LINES: u32 = 25;

pub(crate) struct Case<'a> {
    pub tracked: &'a TrackedFinding,
    pub question: Question<'a>,
}

pub(crate) enum Question<'a> {
    /// A new finding, with those already reported on the same code.
    IsItReal { neighbours: Vec<&'a Finding> },
    /// An open finding, with why it may be fixed.
    IsItStillThere { reasons: &'a [String] },
}

impl Case<'_> {
    /// `allowance` is roughly how many bytes the diff may take. The other pieces scale with it.
    pub fn render(&self, run: &Run, source: Option<&Source>, allowance: usize) -> String {
        let finding = &self.tracked.finding;
        let mut text = pull_request(&run.job.request);
        text += &diff_around(run, finding, allowance);
        if let Some(source) = source {
            let lines = finding.line.saturating_sub(CODE_CONTEXT_LINES)..=finding.end_line + CODE_CONTEXT_LINES;
            let code: String =
                source.numbered(lines).map(|(number, line)| format!("{number} {}\n", clip(line, 300))).collect();
            let when = if finding.side == Side::Old { "before" } else { "after" };
            text += &format!("\n{} {when} the change:\n{}\n", shown_path(&finding.path), clip(&code, allowance / 2));
        }
        text += &tagged("finding", &describe(finding, allowance / 4));
        text.extend(finding.suggestion.as_ref().map(|fix| tagged("suggested-fix", &clip(fix, allowance / 16))));
        text += &match &finding.proof {
            Some(proof) => tagged("proof", &proof_report(proof, allowance / 8)),
            None => "No reproducer was run.\n".into(),
        };
        text + &self.question.render()
    }
}

impl Question<'_> {
    fn render(&self) -> String {
        match self {
            Self::IsItReal { neighbours } if neighbours.is_empty() => "Confirm or reject this finding.".into(),
            Self::IsItReal { neighbours } => {
                let reported: Vec<String> = neighbours.iter().take(5).map(|finding| describe(finding, 600)).collect();
                format!(
                    "{}Confirm or reject the finding. Set distinct to true only if its root cause differs from all of those already reported.",
                    tagged("already-reported", &reported.join("\n\n"))
                )
            }
            Self::IsItStillThere { reasons } => format!(
                "This finding was posted on an earlier push. Since then:\n{}Confirm it if the defect is still in the head, even if it moved or its reproducer no longer fits. Reject it if it is gone, which marks it fixed.",
                tagged("since-then", &reasons.join("\n"))
            ),
        }
    }
}

fn describe(finding: &Finding, max_body_bytes: usize) -> String {
    let (place, title) = (finding.place(), clip(&finding.title, 300));
    format!("{} ({}): {title}\n{}", shown_path(&place), finding.severity.name(), clip(&finding.body, max_body_bytes))
}

fn proof_report(proof: &Proof, max_output_bytes: usize) -> String {
    let mut text = format!("{}\n", clip_middle(&proof.repro.script(), max_output_bytes * 3));
    for trial in &proof.trials {
        let limit = if trial.outcome == TrialOutcome::Passed { max_output_bytes / 8 } else { max_output_bytes };
        let output = clip_middle(trial.output.trim(), limit);
        text += &format!(
            "\n{}, at {}, it {}:\n{output}\n",
            trial.revision.label(),
            trial.commit.short(),
            trial.outcome.label()
        );
    }
    text
}

/// The finding's own hunks first, then files that its text names, then whatever else fits.
fn diff_around(run: &Run, finding: &Finding, allowance: usize) -> String {
    let pieces = run.change.diffs.iter().flat_map(|diff| match diff.file.path == finding.path {
        true => Part::whole(diff).split_to_fit(allowance),
        false => vec![Part::whole(diff)],
    });
    let mut pieces: Vec<Part<'_>> = pieces.collect();
    pieces.sort_by_cached_key(|part| {
        let path = &part.diff.file.path;
        let is_own = *path == finding.path;
        let is_named = finding.body.contains(path.rsplit('/').next().unwrap_or(path));
        (!(is_own && part.lines().any(|line| finding.covers(line))), !is_own, !is_named)
    });
    let (shown, left_out) = Bundle::fill(pieces, allowance);
    let rest = if left_out.is_empty() { String::new() } else { format!("More changed in: {}\n", path_list(&left_out)) };
    format!("The diff:\n{}{}\n", shown.render(), clip(&rest, allowance / 8))
}
