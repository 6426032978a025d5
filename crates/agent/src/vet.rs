//! Checks what the reviewer submits against the code and the sandbox, and sends back what does not hold.

use futures::future::join_all;
use plori_review::submission::{SubmittedFinding, SubmittedReview};
use plori_review::text::{clip, clip_middle, count, one_line};
use plori_review::{
    Event, Evidence, Failure, Finding, FindingState, Proof, Reproducer, Revision, Side, Source, Step, TrackedFinding,
    TrialOutcome, anchor, is_repository_path,
};
use plori_workspace::is_writable_path;

use crate::dialogue::{Dialogue, Stop};
use crate::prove::prove;
use crate::run::Run;

const MAX_SEND_BACKS: u32 = 3;
const MAX_FINDINGS: usize = 200;
const MAX_REPRO_BYTES: usize = 100_000;
const SHOWN_OUTPUT_BYTES: usize = 1500;

pub(crate) struct Vetted {
    pub findings: Vec<TrackedFinding>,
    pub named_fixed: Vec<String>,
    pub optional_note: Option<String>,
}

/// An anchored finding that is not yet proved.
struct Claim {
    tracked: TrackedFinding,
    source: Source,
    repro: Option<Reproducer>,
}

#[derive(Default)]
struct Vetting {
    /// Each claim's proof, so that one that is submitted again unchanged is not run again.
    proofs: Vec<(Finding, Proof)>,
    refuted: Vec<Finding>,
    /// Those that were submitted beside a refuted one, and so are not that one in other words.
    unrefuted: Vec<Finding>,
    /// A reproducer that is unusable, passes or proves nothing goes back only once.
    told_of_unusable: bool,
    told_of_refuted: bool,
    told_of_inconclusive: bool,
}

pub(crate) async fn until_sound(run: &Run, mut dialogue: Dialogue<'_>) -> Result<Vetted, Stop> {
    let mut vetting = Vetting::default();
    let mut send_backs = 0;
    loop {
        let review: SubmittedReview = dialogue.answer().await?;
        let can_send_back = send_backs < MAX_SEND_BACKS && dialogue.has_turns_left();
        let (mut faults, mut doubts, mut claims) = (Vec::new(), Vec::new(), Vec::new());
        if review.findings.is_empty() && dialogue.every_look_failed() {
            faults.push("Every attempt to read the repository failed, so an empty review cannot be trusted. Read a changed file, or call report_blocker.".into());
        }
        if review.findings.len() > MAX_FINDINGS {
            faults.push(format!("A review may have at most {MAX_FINDINGS} findings."));
        }
        for submitted in review.findings.into_iter().take(MAX_FINDINGS) {
            let name = name_of(&submitted.title);
            match claim(run, submitted).await {
                Ok(claim) => claims.push(claim),
                Err(fault) => faults.push(format!("{name}: {fault}")),
            }
        }
        doubts.extend(vetting.drop_unusable_reproducers(run, &mut claims));
        let mut findings = Vec::new();
        if !can_send_back || (faults.is_empty() && doubts.is_empty()) {
            findings = vetting.prove_all(run, claims).await;
            doubts.extend(vetting.drop_refuted(run, &mut findings));
            let inconclusive = findings.iter().filter_map(|tracked| inconclusive(&tracked.finding)).collect();
            doubts.extend(only_once(&mut vetting.told_of_inconclusive, inconclusive));
        }

        if can_send_back && !(faults.is_empty() && doubts.is_empty()) {
            send_backs += 1;
            let objections = [faults, doubts].concat().join("\n\n");
            dialogue.send_back(&format!(
                "{objections}\n\nSubmit the whole review again, with the findings that were sound."
            ));
            continue;
        }
        if !faults.is_empty() {
            // Dropping the only findings would pass for a clean review.
            if findings.is_empty() {
                return Err(dialogue.no_answer(&faults.join(" ")).into());
            }
            run.notice(format!("Left out {} that did not match the code.", count(faults.len(), "finding")));
        }
        let optional_note = review.optional_note.filter(|note| !note.trim().is_empty());
        return Ok(Vetted { findings, named_fixed: review.fixed, optional_note });
    }
}

fn name_of(title: &str) -> String {
    format!("Finding \"{}\"", clip(&one_line(title), 100))
}

/// The error is for the model.
async fn claim(run: &Run, submitted: SubmittedFinding) -> Result<Claim, String> {
    if submitted.title.trim().is_empty() || submitted.body.trim().is_empty() {
        return Err("it needs a title and a body.".into());
    }
    let given_path = submitted.path.trim_start_matches("./");
    let is_old_name = run.change.file(given_path).is_none();
    let path = run.change.path_now(given_path).filter(|_| is_old_name).unwrap_or(given_path);
    let side = submitted.side;
    let source = match is_repository_path(path) {
        true => run.source(path, side).await.map_err(|failure: Failure| failure.message)?,
        false => None,
    };
    let hint = if side == Side::New { " If it is about removed code, set side to \"old\"." } else { "" };
    let source = source.ok_or_else(|| format!("there is no file {} on that side.{hint}", clip(path, 200)))?;
    let lines = anchor(&source, submitted.line, submitted.end_line, &submitted.quote)
        .map_err(|fault| format!("{fault}\n{}", hint.trim()))?;
    let suggestion = submitted.suggestion.filter(|suggestion| side == Side::New && !suggestion.trim().is_empty());
    let suggestion =
        suggestion.map(|suggestion| suggestion.lines().collect::<Vec<_>>().join(source.line_end(*lines.start())));
    let finding = Finding {
        id: String::new(),
        path: path.into(),
        line: *lines.start(),
        end_line: *lines.end(),
        side,
        severity: submitted.severity,
        confidence: submitted.confidence,
        title: one_line(&submitted.title),
        body: submitted.body.trim().into(),
        suggestion,
        evidence: Evidence::Traced,
        fix_verified: false,
        state: FindingState::New,
        proof: None,
        excerpt: Vec::new(),
    };
    let tracked = TrackedFinding::new(finding, &source, run.change.hunks(path));
    Ok(Claim { tracked, source, repro: submitted.repro.filter(|repro| !repro.command.trim().is_empty()) })
}

/// Why a reproducer cannot serve as proof. One that replaced the code under review would only test itself.
fn flaw_in(run: &Run, finding: &Finding, repro: &mut Reproducer) -> Option<String> {
    if repro.script().len() > MAX_REPRO_BYTES || repro.command.contains('\0') {
        return Some(format!("its reproducer must be text of under {} KB.", MAX_REPRO_BYTES / 1000));
    }
    repro.files.iter_mut().find_map(|file| {
        file.path = file.path.trim_start_matches("./").into();
        let path = file.path.as_str();
        if !is_writable_path(path) || path.starts_with(['$', '~']) {
            return Some(format!(
                "the reproducer's file {} needs a plain path from the repository's root.",
                clip(path, 200)
            ));
        }
        let is_under_review =
            path == finding.path || run.change.file(path).is_some() || run.change.path_now(path).is_some();
        is_under_review
            .then(|| format!("its reproducer may not replace {path}, which is under review. Use a new file."))
    })
}

/// What the model is told of a reproducer that failed in a way that it can mend. Failed set-up has no exit code.
fn inconclusive(finding: &Finding) -> Option<String> {
    let proof = finding.proof.as_ref().filter(|proof| proof.evidence() == Evidence::Traced)?;
    let (trial, what_happened) = match proof.trial(Revision::MergeBase) {
        Some(before) => (before, "it fails before the change too, and no suggestion made it pass"),
        None => {
            (proof.trial(Revision::Head).filter(|head| head.outcome == TrialOutcome::CannotStart)?, "it cannot start")
        }
    };
    trial.exit_code?;
    Some(format!(
        "{}: its reproducer proves nothing, as {what_happened}. Mend it if you can, and withdraw the finding only if the fault was there before. {}:\n{}",
        name_of(&finding.title),
        trial.revision.label(),
        clip_middle(&trial.output, SHOWN_OUTPUT_BYTES)
    ))
}

impl Vetting {
    fn drop_unusable_reproducers(&mut self, run: &Run, claims: &mut [Claim]) -> Vec<String> {
        let mut doubts = Vec::new();
        for Claim { tracked, repro, .. } in claims {
            if let Some(flaw) = repro.as_mut().and_then(|repro| flaw_in(run, &tracked.finding, repro)) {
                *repro = None;
                doubts.push(format!("{}: {flaw}", name_of(&tracked.finding.title)));
            }
        }
        only_once(&mut self.told_of_unusable, doubts)
    }

    async fn prove_all(&mut self, run: &Run, claims: Vec<Claim>) -> Vec<TrackedFinding> {
        if claims.iter().any(|claim| claim.repro.is_some()) {
            run.emit(Event::Step { step: Step::Prove });
        }
        let proving: Vec<_> = claims.iter().map(|claim| self.proof_of(run, claim)).collect();
        let proofs = join_all(proving).await;
        let with_proof = |(Claim { mut tracked, .. }, proof): (Claim, Option<Proof>)| {
            if let Some(proof) = proof {
                self.proofs.push((tracked.finding.clone(), proof.clone()));
                tracked.finding.apply_proof(proof);
            }
            tracked
        };
        claims.into_iter().zip(proofs).map(with_proof).collect()
    }

    async fn proof_of(&self, run: &Run, claim: &Claim) -> Option<Proof> {
        let (finding, repro) = (&claim.tracked.finding, claim.repro.as_ref()?);
        let is_same = |(proved, proof): &&(Finding, Proof)| {
            proof.repro == *repro && (proved.place(), &proved.suggestion) == (finding.place(), &finding.suggestion)
        };
        match self.proofs.iter().find(is_same) {
            Some((_, proof)) => Some(proof.clone()),
            None => prove(run, finding, &claim.source, repro).await,
        }
    }

    /// A refuted finding comes back only with a reproducer that fails; leaving the reproducer out does not save it.
    fn drop_refuted(&mut self, run: &Run, findings: &mut Vec<TrackedFinding>) -> Vec<String> {
        let mut doubts = Vec::new();
        let refuted_before = self.refuted.len();
        findings.retain(|TrackedFinding { finding, .. }| {
            let Some(proof) = finding.proof.as_ref().filter(|proof| proof.refutes()) else {
                let is_proved = finding.proof.as_ref().is_some_and(Proof::fails_on_head);
                let is_kept = is_proved || !self.repeats_refuted(finding, refuted_before);
                if !is_kept {
                    let reason = "It is on the lines of a refuted finding, and has no reproducer that fails.".into();
                    run.emit(Event::Verdict { title: finding.title.clone(), confirmed: false, reason });
                }
                return is_kept;
            };
            let output = proof.trial(Revision::Head).map(|trial| clip_middle(&trial.output, SHOWN_OUTPUT_BYTES)).unwrap_or_default();
            doubts.push(format!(
                "{} is refuted: its reproducer passes (exit 0) on the head. Withdraw it, or give a reproducer that fails there. Output:\n{output}",
                name_of(&finding.title)
            ));
            let reason = "Its reproducer passes on the head.".into();
            run.emit(Event::Verdict { title: finding.title.clone(), confirmed: false, reason });
            self.refuted.push(finding.clone());
            false
        });
        if self.refuted.len() > refuted_before {
            self.unrefuted.extend(findings.iter().map(|tracked| tracked.finding.clone()));
        }
        only_once(&mut self.told_of_refuted, doubts)
    }

    fn repeats_refuted(&self, finding: &Finding, among_first: usize) -> bool {
        self.refuted[..among_first].iter().filter(|refuted| refuted.overlaps(finding)).any(|refuted| {
            let is_other = |other: &Finding| {
                other.title == finding.title || (other.place() == finding.place() && other.place() != refuted.place())
            };
            refuted.title == finding.title || !self.unrefuted.iter().any(is_other)
        })
    }
}

fn only_once(told: &mut bool, doubts: Vec<String>) -> Vec<String> {
    if doubts.is_empty() || std::mem::replace(told, true) { Vec::new() } else { doubts }
}
