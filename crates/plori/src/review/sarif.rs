//! A review as SARIF 2.1.0, for code scanning and editors.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use plori_review::text::{code_block, one_line, safe_markdown};
use plori_review::{Evidence, Finding, ReviewResult, Severity, Side};
use serde_json::{Value, json};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
const RULES: [(&str, &str); 2] = [
    ("plori/reproduced", "A defect that a command reproduced"),
    ("plori/traced", "A defect that was followed through the code"),
];

pub fn log(result: &ReviewResult) -> Value {
    let rules = RULES.map(|(id, text)| json!({"id": id, "shortDescription": {"text": text}}));
    let notices = result.notices.iter().map(|notice| json!({"level": "note", "message": {"text": unlinked(notice)}}));
    let skipped = result.coverage.skipped.iter().map(|file| {
        json!({
            "level": "note",
            "message": {"text": format!("Not reviewed: {}", file.reason)},
            "locations": [{"physicalLocation": {"artifactLocation": artifact(&file.path)}}],
        })
    });
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Plori",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "informationUri": env!("CARGO_PKG_REPOSITORY"),
                "rules": rules,
            }},
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": notices.chain(skipped).collect::<Vec<_>>(),
            }],
            "results": result.findings.iter().map(finding).collect::<Vec<_>>(),
            "properties": {"outcome": result.outcome, "head": result.head_sha, "mergeBase": result.merge_base_sha},
        }],
    })
}

fn finding(finding: &Finding) -> Value {
    let rule = usize::from(finding.evidence == Evidence::Traced);
    let level = match finding.severity {
        Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low | Severity::Suggestion => "note",
    };
    let mut text = format!("{}\n\n{}", one_line(&finding.title), finding.body.trim());
    let (first, last) = match finding.side {
        Side::New => (finding.line, finding.end_line),
        Side::Old => {
            text += &format!("\n\nThis is about removed code, which was at line {}.", finding.line);
            (gap(finding), gap(finding))
        }
    };
    let script = finding.proof.as_ref().map(|proof| format!("\n\n{}", code_block("sh", &proof.repro.script())));
    let region = json!({"startLine": first, "endLine": last});
    let mut result = json!({
        "ruleId": RULES[rule].0,
        "ruleIndex": rule,
        "level": level,
        "message": {"text": unlinked(&text), "markdown": safe_markdown(&text) + &script.unwrap_or_default()},
        "locations": [{"physicalLocation": {"artifactLocation": artifact(&finding.path), "region": region}}],
        "partialFingerprints": {"ploriFinding/v1": finding.id},
        "properties": {
            "severity": finding.severity,
            "confidence": finding.confidence,
            "evidence": finding.evidence,
            "fixVerified": finding.fix_verified,
            "proof": finding.proof,
        },
    });
    if let (Some(suggestion), Side::New) = (&finding.suggestion, finding.side) {
        let replacement = json!({"deletedRegion": region, "insertedContent": {"text": suggestion}});
        let change = json!({"artifactLocation": artifact(&finding.path), "replacements": [replacement]});
        result["fixes"] = json!([{"artifactChanges": [change]}]);
    }
    result
}

/// SARIF counts lines in the head, so removed code is shown at the line above the gap that it left.
fn gap(finding: &Finding) -> u32 {
    let start = finding.excerpt.iter().position(|line| finding.covers(line)).unwrap_or(0);
    let (above, rest) = finding.excerpt.split_at(start);
    above.iter().rev().chain(rest).find_map(|line| line.new).unwrap_or(1)
}

fn artifact(path: &str) -> Value {
    json!({"uri": utf8_percent_encode(path, PATH).to_string(), "uriBaseId": "%SRCROOT%"})
}

/// Viewers turn `[text](address)` into a link even in plain text.
fn unlinked(text: &str) -> String {
    text.replace("](", "]\u{200b}(")
}
