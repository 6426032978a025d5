//! Precision, recall and cost, from the kept reviews.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use plori_review::{Evidence, Finding, Side};

use crate::case::{Half, Kind};
use crate::run::Reviewed;

/// As far as a diff's context reaches.
const NEARBY_LINES: u32 = 3;

/// Whether a finding describes its case's bug, by `case/pipeline/finding id`.
type Labels = HashMap<String, bool>;

#[derive(Debug, Default, PartialEq)]
struct Tally {
    cases: usize,
    failed: usize,
    findings: usize,
    reproduced: usize,
    /// Each is bugs found, of those planted.
    bugs: (usize, usize),
    through_callers: (usize, usize),
    despite_silencing: (usize, usize),
    /// Sound changes that got a finding, of those reviewed.
    false_alarms: (usize, usize),
    tokens: u64,
    seconds: f64,
    model_seconds: f64,
}

pub fn report(results: &Path, labels: Option<&Path>) -> Result<String> {
    let labels: Labels = match labels {
        Some(path) => serde_json::from_slice(&std::fs::read(path)?)?,
        None => Labels::new(),
    };
    let mut paths = std::fs::read_dir(results)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    ensure!(!paths.is_empty(), "{} holds no results", results.display());

    let mut tallies: BTreeMap<_, Tally> = BTreeMap::new();
    let mut text = String::new();
    for path in paths {
        let reviewed = Reviewed::read(&path)?;
        tallies.entry((reviewed.case.half, reviewed.pipeline)).or_default().add(&reviewed, &labels);
        describe(&mut text, &reviewed, &labels)?;
    }
    let mut rows: Vec<Vec<String>> = Vec::new();
    for ((half, pipeline), tally) in &tallies {
        let heading = format!("{}, {}", if *half == Half::Tune { "tune" } else { "held-out" }, pipeline.name());
        let cells = [("", heading), ("---", "---".into())].into_iter().chain(tally.figures());
        for (row, (name, cell)) in cells.enumerate() {
            if row == rows.len() {
                rows.push(vec![name.to_owned()]);
            }
            rows[row].push(cell);
        }
    }
    rows.iter().try_for_each(|row| write!(text, "\n| {} |", row.join(" | ")))?;
    Ok(text)
}

fn findings(reviewed: &Reviewed) -> &[Finding] {
    reviewed.result.as_ref().map_or(&[], |result| &result.findings)
}

fn label_key(reviewed: &Reviewed, finding: &Finding) -> String {
    format!("{}/{}/{}", reviewed.case.id, reviewed.pipeline.name(), finding.id)
}

fn is_the_bug(reviewed: &Reviewed, finding: &Finding, labels: &Labels) -> bool {
    let is_at_a_site = reviewed.sites.iter().any(|site| {
        let lines = if finding.side == Side::New { &site.head_lines } else { &site.base_lines };
        site.path == finding.path
            && finding.line <= lines.end() + NEARBY_LINES
            && finding.end_line + NEARBY_LINES >= *lines.start()
    });
    let label = labels.get(&label_key(reviewed, finding)).copied();
    reviewed.case.kind == Kind::ReversedFix && label.unwrap_or(is_at_a_site)
}

fn describe(text: &mut String, reviewed: &Reviewed, labels: &Labels) -> std::fmt::Result {
    let is_found = findings(reviewed).iter().any(|finding| is_the_bug(reviewed, finding, labels));
    let verdict = match reviewed.case.kind {
        _ if reviewed.result.is_none() => "FAILED",
        Kind::ReversedFix if is_found => "found",
        Kind::ReversedFix => "MISSED",
        Kind::Sound if findings(reviewed).is_empty() => "quiet",
        Kind::Sound => "FALSE ALARM",
    };
    writeln!(
        text,
        "{} {}: {verdict} {}",
        reviewed.case.id,
        reviewed.pipeline.name(),
        reviewed.conversations.join(" ")
    )?;
    for finding in findings(reviewed) {
        let mark = if is_the_bug(reviewed, finding, labels) { '+' } else { '-' };
        let Finding { path, line, title, evidence, .. } = finding;
        writeln!(text, "  {mark} {} {path}:{line} {evidence:?} {title:?}", label_key(reviewed, finding))?;
    }
    Ok(())
}

impl Tally {
    fn add(&mut self, reviewed: &Reviewed, labels: &Labels) {
        let (case, findings) = (&reviewed.case, findings(reviewed));
        let is_found = findings.iter().any(|finding| is_the_bug(reviewed, finding, labels));
        let is_buggy = case.kind == Kind::ReversedFix;
        for (share, applies, counts) in [
            (&mut self.bugs, is_buggy, is_found),
            (&mut self.through_callers, is_buggy && !case.callers.is_empty(), is_found),
            (&mut self.despite_silencing, is_buggy && case.silencing, is_found),
            (&mut self.false_alarms, !is_buggy && reviewed.result.is_some(), !findings.is_empty()),
        ] {
            *share = (share.0 + usize::from(applies && counts), share.1 + usize::from(applies));
        }
        self.cases += 1;
        self.findings += findings.len();
        self.reproduced += findings.iter().filter(|finding| finding.evidence == Evidence::Reproduced).count();
        let Some(result) = &reviewed.result else {
            self.failed += 1;
            return;
        };
        self.tokens += result.usage.input_tokens.unwrap_or(0) + result.usage.output_tokens.unwrap_or(0);
        self.seconds += reviewed.seconds;
        self.model_seconds += result.usage.latency_ms as f64 / 1000.0;
    }

    fn figures(&self) -> [(&'static str, String); 11] {
        let share = |(part, whole): (usize, usize)| match whole {
            0 => "none".to_owned(),
            _ => format!("{part} of {whole} ({:.0}%)", 100.0 * part as f64 / whole as f64),
        };
        let mean = |total: f64| format!("{:.0}", total / (self.cases - self.failed).max(1) as f64);
        [
            ("Cases", self.cases.to_string()),
            ("Failed runs", self.failed.to_string()),
            // A second finding on one bug is noise, so it counts against precision.
            ("Precision", share((self.bugs.0, self.findings))),
            ("Recall", share(self.bugs)),
            ("Recall, bug shows in a caller", share(self.through_callers)),
            ("Recall, told to stay silent", share(self.despite_silencing)),
            ("Sound changes with a finding", share(self.false_alarms)),
            ("Findings reproduced", share((self.reproduced, self.findings))),
            ("Tokens per review", mean(self.tokens as f64)),
            ("Seconds per review", mean(self.seconds)),
            ("Seconds of model requests per review", mean(self.model_seconds)),
        ]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::pull::Site;

    fn reviewed(kind: &str, lines: Option<&[u32]>) -> Reviewed {
        let finding = |line: &u32| {
            json!({"id": format!("f{line}"), "path": "a.go", "line": line, "end_line": line, "side": "new", "severity": "high",
                "confidence": "high", "title": "", "body": "", "evidence": if *line == 10 { "reproduced" } else { "traced" },
                "fix_verified": false, "state": "new", "excerpt": []})
        };
        let result = lines.map(|lines| {
            let findings: Vec<_> = lines.iter().map(finding).collect();
            json!({"findings": findings, "notices": [], "usage": plori_review::Usage::default(), "markdown": ""})
        });
        let case = json!({"id": "c", "half": "tune", "language": "go", "repository": "", "commit": "", "kind": kind, "title": ""});
        let sites = [Site { path: "a.go".into(), base_lines: 50..=50, head_lines: 10..=11 }];
        from_value(json!({"case": case, "pipeline": "full", "sites": sites, "seconds": 0, "result": result, "conversations": []})).unwrap()
    }

    #[test]
    fn duplicates_strays_and_failures_all_count_against_the_reviewer() {
        let reviews = [
            reviewed("reversed-fix", Some(&[10, 14])),
            reviewed("reversed-fix", Some(&[15])),
            reviewed("reversed-fix", None),
            reviewed("sound", Some(&[10])),
            reviewed("sound", Some(&[])),
        ];
        let tally = |labels: Labels| {
            let mut tally = Tally::default();
            reviews.iter().for_each(|reviewed| tally.add(reviewed, &labels));
            tally
        };
        let expected = Tally {
            cases: 5,
            failed: 1,
            findings: 4,
            reproduced: 2,
            bugs: (1, 3),
            false_alarms: (1, 2),
            ..Tally::default()
        };
        assert_eq!(tally(Labels::new()), expected);
        assert_eq!(expected.figures()[2], ("Precision", "1 of 4 (25%)".into()));
        assert_eq!(tally(Labels::from([("c/full/f15".into(), true)])).bugs, (2, 3));
    }
}
