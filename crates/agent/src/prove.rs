//! Runs a finding's reproducer in clean layers. Nothing that the model did in its own shell is in them.

use std::time::Duration;

use plori_review::text::clip_middle;
use plori_review::{Event, Finding, Proof, Reproducer, Revision, Source, Trial, TrialOutcome};
use plori_workspace::Lab;

use crate::run::Run;

const TRIAL_TIMEOUT: Duration = Duration::from_secs(300);
const KEPT_OUTPUT_BYTES: usize = 6000;
/// The shell's codes for a command that it could not find or execute.
const NOT_STARTED: [i32; 2] = [126, 127];

/// `None` where there is no sandbox.
pub(crate) async fn prove(run: &Run, finding: &Finding, source: &Source, repro: &Reproducer) -> Option<Proof> {
    let lab = run.lab()?;
    let _turn = run.shared.proofs.acquire().await;
    let head = on_head(run, lab, repro).await;
    let mut trials = Vec::new();
    if head.outcome == TrialOutcome::Failed {
        let patched = finding
            .suggestion
            .as_ref()
            .map(|fix| (finding.path.clone(), source.with_replacement(finding.lines(), fix)));
        let fixed = async { Some(trial(run, lab, Revision::HeadWithSuggestion, repro, Some(patched?)).await) };
        let (before, fixed) = tokio::join!(trial(run, lab, Revision::MergeBase, repro, None), fixed);
        trials.extend([before, head]);
        trials.extend(fixed);
    } else {
        trials.push(head);
    }
    Some(Proof { repro: repro.clone(), trials })
}

/// Runs it twice, one run after the other, since a result that does not repeat proves nothing.
pub(crate) async fn on_head(run: &Run, lab: &Lab, repro: &Reproducer) -> Trial {
    let first = trial(run, lab, Revision::Head, repro, None).await;
    if first.outcome == TrialOutcome::CannotStart {
        return first;
    }
    let second = trial(run, lab, Revision::Head, repro, None).await;
    match second.outcome == first.outcome {
        true => first,
        false => Trial { outcome: TrialOutcome::Unsteady, ..first },
    }
}

async fn trial(
    run: &Run,
    lab: &Lab,
    revision: Revision,
    repro: &Reproducer,
    patched: Option<(String, Vec<u8>)>,
) -> Trial {
    let commit = if revision == Revision::MergeBase { &run.change.merge_base } else { &run.job.request.head_sha };
    let own_files = repro.files.iter().map(|file| (file.path.clone(), file.content.clone().into_bytes()));
    let files: Vec<(String, Vec<u8>)> = own_files.chain(patched).collect();
    let (exit_code, output, duration) = match lab.trial(commit, &files, &repro.command, TRIAL_TIMEOUT).await {
        Ok(output) if output.exit.code().is_some() => (output.exit.code(), output.text, output.duration),
        Ok(output) => (None, format!("{}\nThe command {}.", output.text, output.exit), output.duration),
        Err(error) => (None, error.to_string(), Duration::ZERO),
    };
    let outcome = match exit_code {
        Some(0) => TrialOutcome::Passed,
        Some(code) if !NOT_STARTED.contains(&code) => TrialOutcome::Failed,
        _ => TrialOutcome::CannotStart,
    };
    let duration_ms = duration.as_millis() as u64;
    let kept = clip_middle(&output, KEPT_OUTPUT_BYTES).into_owned();
    let purpose = format!("proof: {}, at {}", revision.label().to_lowercase(), commit.short());
    run.emit(Event::Command { purpose, command: repro.script(), exit_code, output, duration_ms });
    Trial { revision, commit: commit.clone(), outcome, exit_code, output: kept, duration_ms }
}
