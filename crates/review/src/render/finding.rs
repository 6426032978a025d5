//! The pieces of one finding that the marker comment and an inline comment share.

use crate::text::{clip, clip_middle, code_block, code_span, one_line, safe_markdown};
use crate::{Evidence, Finding, Proof, Revision, Severity, Trial, TrialOutcome};

/// How many bytes each piece may take. Zero leaves a piece out.
#[derive(Debug, Clone, Copy)]
pub(super) struct Detail {
    pub title: usize,
    pub body: usize,
    pub code: usize,
    pub output: usize,
}

/// Tried in order until the whole fits.
pub(super) const DETAILS: [Detail; 5] = [
    Detail { title: 400, body: 12_000, code: 12_000, output: 2000 },
    Detail { title: 300, body: 2500, code: 4000, output: 600 },
    Detail { title: 200, body: 900, code: 1200, output: 200 },
    Detail { title: 200, body: 300, code: 0, output: 0 },
    Detail { title: 120, body: 0, code: 0, output: 0 },
];

pub(super) fn severity(finding: &Finding) -> &'static str {
    match finding.severity {
        Severity::High => "High",
        Severity::Medium => "Medium",
        Severity::Low => "Low",
        Severity::Suggestion => "Suggestion",
    }
}

/// Starts with a word, so that the title is read as inline text whatever it begins with.
pub(super) fn headline(label: &str, title: &str, max_bytes: usize) -> String {
    safe_markdown(&format!("{label}: {}", clip(&one_line(title), max_bytes))).replace('\n', " ")
}

pub(super) fn body(finding: &Finding, detail: Detail) -> Option<String> {
    (detail.body > 0).then(|| safe_markdown(&clip(&finding.body, detail.body)))
}

pub(super) fn evidence(finding: &Finding) -> &'static str {
    let before = finding.proof.as_ref().and_then(|proof| proof.outcome(Revision::MergeBase));
    match (finding.evidence, before == Some(TrialOutcome::Passed), finding.fix_verified) {
        (Evidence::Traced, ..) => "**Traced** through the code; no run proves it.",
        (_, true, true) => "**Reproduced:** passes before this change and fails after it. **Fix verified.**",
        (_, true, false) => "**Reproduced:** passes before this change and fails after it.",
        (_, false, true) => "**Reproduced:** fails on this change and passes with the fix. **Fix verified.**",
        (_, false, false) => "**Reproduced** on this change.",
    }
}

/// A script that was cut would not run, so one that is too long is left to the run's page.
pub(super) fn folded_proof(proof: &Proof, detail: Detail) -> Option<String> {
    if detail.code == 0 {
        return None;
    }
    let script = proof.repro.script();
    let mut blocks = vec![match script.len() <= detail.code {
        true => code_block("sh", &script),
        false => "The reproducer is too long to show here. It is in the run's full result.".into(),
    }];
    blocks.extend(proof.trials.iter().map(|trial| trial_report(trial, detail)));
    Some(format!("<details><summary>Reproducer and output</summary>\n\n{}\n\n</details>", blocks.join("\n\n")))
}

fn trial_report(trial: &Trial, detail: Detail) -> String {
    let exit = trial.exit_code.map(|code| format!(" (exit {code})")).unwrap_or_default();
    let heading = format!(
        "{}, at {}, it {}{exit}",
        trial.revision.label(),
        code_span(trial.commit.short()),
        trial.outcome.label()
    );
    match trial.output.trim() {
        "" => format!("{heading}."),
        output => format!("{heading}:\n\n{}", code_block("text", &clip_middle(output, detail.output))),
    }
}
