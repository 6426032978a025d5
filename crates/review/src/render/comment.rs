//! The marker comment: every open finding, worst first, and one footer line.

use super::Report;
use super::finding::{DETAILS, Detail, body, evidence, folded_proof, headline, severity};
use crate::text::{clip, code_block, code_span, count, one_line, plain, safe_markdown};
use crate::{Coverage, FindingState, Side, TrackedFinding};

/// Leaves room, under GitHub's documented 65,536 characters, for the footer and what the comment job adds.
const FINDINGS_MAX_BYTES: usize = 50_000;
/// With titles alone a longer comment is better than a missing finding. GitHub's real limit is 262,144 bytes.
const TITLES_MAX_BYTES: usize = 90_000;
const FIXED_SHOWN: usize = 20;
const SKIPPED_SHOWN: usize = 5;
const NOTICES_SHOWN: usize = 8;

pub(super) fn render(report: &Report, findings: &[&TrackedFinding], optional_note: Option<&str>) -> String {
    let open: Vec<&TrackedFinding> = findings.iter().copied().filter(|tracked| tracked.finding.is_open()).collect();
    let mut blocks = if open.is_empty() { vec!["No actionable findings.".into()] } else { open_findings(&open) };
    let fixed = findings.iter().filter(|tracked| tracked.finding.state == FindingState::Fixed);
    blocks.extend(fixed.take(FIXED_SHOWN).map(|TrackedFinding { finding, closed_by, .. }| {
        let label = format!("**Fixed** in `{}`", closed_by.as_deref().unwrap_or_default());
        format!("{} · {}", headline(&label, &finding.title, 150), code_span(&clip(&finding.path, 150)))
    }));
    blocks.extend(optional_note.map(|note| safe_markdown(&format!("*Optional:* {}", clip(&one_line(note), 600)))));
    blocks.push(footer(report, "Reviewed"));
    blocks.join("\n\n")
}

fn open_findings(open: &[&TrackedFinding]) -> Vec<String> {
    let mut sections = Vec::new();
    for detail in DETAILS {
        sections = open.iter().map(|tracked| section(tracked, detail)).collect();
        if sections.iter().map(String::len).sum::<usize>() <= FINDINGS_MAX_BYTES {
            return sections;
        }
    }
    let mut size = 0;
    sections.retain(|section| {
        size += section.len() + 2;
        size <= TITLES_MAX_BYTES
    });
    if sections.len() < open.len() {
        sections.push(format!("The run's full result has {}.", count(open.len() - sections.len(), "more finding")));
    }
    sections
}

fn section(tracked: &TrackedFinding, detail: Detail) -> String {
    let finding = &tracked.finding;
    let title = headline(severity(finding), &finding.title, detail.title);
    let removed = if finding.side == Side::Old { " (before the change)" } else { "" };
    let place = format!("{}{removed}", code_span(&clip(&finding.place(), 400)));
    let Some(body) = body(finding, detail) else {
        return format!("- {title} · {place} · id `{}`", finding.id);
    };
    let mut blocks = vec![format!("#### {title}\n{place} · id `{}`", finding.id), body, evidence(finding).into()];
    let fix = finding.suggestion.as_ref().map(|suggestion| {
        let removed = tracked.quote.lines().map(|line| format!("-{line}\n"));
        removed.chain(suggestion.lines().map(|line| format!("+{line}\n"))).collect::<String>()
    });
    blocks.extend(fix.filter(|fix| fix.len() <= detail.code).map(|fix| code_block("diff", &fix)));
    blocks.extend(finding.proof.as_ref().and_then(|proof| folded_proof(proof, detail)));
    blocks.join("\n\n")
}

pub(super) fn footer(report: &Report, verb: &str) -> String {
    let mut items = vec![format!("{verb} `{}`", report.head_sha.short())];
    items.extend(not_reviewed(&report.coverage));
    items.extend(report.notices.iter().take(NOTICES_SHOWN).map(|notice| plain(&clip(notice, 300))));
    if report.notices.len() > NOTICES_SHOWN {
        items.push(count(report.notices.len() - NOTICES_SHOWN, "more notice"));
    }
    if let Some(left) = report.links.free_runs_left {
        let claim = report.links.claim_url.as_ref().map(|url| format!(" ([claim this repository]({url}))"));
        items.push(format!("{} left{}", count(left as usize, "free run"), claim.unwrap_or_default()));
    }
    items.extend(report.links.run_url.as_ref().map(|url| format!("[Plori run]({url})")));
    format!("<sub>{}</sub>", items.join(" · "))
}

fn not_reviewed(coverage: &Coverage) -> Option<String> {
    let shown = coverage.skipped.iter().take(SKIPPED_SHOWN);
    let mut files: Vec<String> =
        shown.map(|file| format!("{} ({})", code_span(&clip(&file.path, 150)), plain(&file.reason))).collect();
    if coverage.skipped.len() > SKIPPED_SHOWN {
        files.push(format!("and {} more", coverage.skipped.len() - SKIPPED_SHOWN));
    }
    (!files.is_empty()).then(|| format!("Not reviewed: {}", files.join(", ")))
}
