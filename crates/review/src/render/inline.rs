//! Inline comments, and the notes that close their threads.

use super::finding::{DETAILS, Detail, body, evidence, folded_proof, headline, severity};
use crate::bundle::json_size;
use crate::text::{clip, code_block, for_terminal, plain};
use crate::{CommitId, Finding, FindingState, InlineComment, ThreadNote, TrackedFinding};

/// The publication travels in one environment variable, with thread notes and perhaps signed state.
const COMMENTS_MAX_BYTES: usize = 55_000;
const COMMENT_FIELDS_BYTES: usize = 100;

pub(super) fn review_body(head: &CommitId, blocks: bool) -> String {
    let request = if blocks { " Changes are requested until no high finding is open." } else { "" };
    format!("Plori's findings on `{}`.{request}", head.short())
}

/// Those that do not fit even in their shortest form are left to the marker comment.
pub(super) fn comments(findings: &[&Finding]) -> Vec<InlineComment> {
    let mut comments = Vec::new();
    for detail in DETAILS {
        let mut size = 0;
        let fits = |comment: &InlineComment| {
            size += json_size(&comment.body) + json_size(&comment.path) + COMMENT_FIELDS_BYTES;
            size <= COMMENTS_MAX_BYTES
        };
        comments = findings.iter().map(|finding| comment(finding, detail)).take_while(fits).collect();
        if comments.len() == findings.len() {
            break;
        }
    }
    comments
}

fn comment(finding: &Finding, detail: Detail) -> InlineComment {
    let mut blocks = vec![headline(&format!("**{}**", severity(finding)), &finding.title, detail.title)];
    blocks.extend(body(finding, detail));
    blocks.push(evidence(finding).into());
    let suggestion = finding.suggestion.as_deref().filter(|suggestion| suggestion.len() <= detail.code);
    blocks.extend(suggestion.map(suggestion_block));
    blocks.extend(finding.proof.as_ref().and_then(|proof| folded_proof(proof, detail)));
    let confidence = finding.confidence.name();
    blocks.push(format!("<sub>Confidence: {confidence} · To dismiss: `/dismiss {} reason`</sub>", finding.id));
    InlineComment {
        finding_id: finding.id.clone(),
        path: finding.path.clone(),
        side: finding.side,
        line: finding.line,
        end_line: finding.end_line,
        body: blocks.join("\n\n"),
    }
}

/// One click commits the block as it stands, so code that had to be altered to be shown is not offered.
fn suggestion_block(suggestion: &str) -> String {
    let unix = suggestion.replace("\r\n", "\n");
    if for_terminal(&unix) != unix {
        return code_block("", &unix);
    }
    let block = code_block("suggestion", &format!("{unix}\n"));
    if unix.len() == suggestion.len() { block } else { block.replace('\n', "\r\n") }
}

pub(super) fn thread_note(tracked: &TrackedFinding) -> Option<ThreadNote> {
    let closed_by = tracked.closed_by.as_deref()?;
    let note = match tracked.finding.state {
        FindingState::Fixed => format!("**Fixed** in `{closed_by}`."),
        FindingState::Dismissed if closed_by.is_empty() => "**Dismissed.**".into(),
        FindingState::Dismissed => format!("**Dismissed:** {}", plain(&clip(closed_by, 120))),
        FindingState::New | FindingState::Open => return None,
    };
    Some(ThreadNote { finding_id: tracked.finding.id.clone(), note })
}
