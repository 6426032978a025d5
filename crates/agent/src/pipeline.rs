//! The steps of a run, in order.

use std::time::Instant;

use plori_review::settings::AgentMode;
use plori_review::{Command, Event, Failure, PublicationKind, Report, ReviewDetails, SessionState, Step, digest};
use plori_workspace::Workspace;

use crate::change::Change;
use crate::configure::{Configured, configure};
use crate::plan::{self, Plan};
use crate::run::{Run, Shared};
use crate::transcript::Transcript;
use crate::{Dismissals, Job, Reviewed, carry, instructions, judge, model, reviewer, summary};

pub(crate) async fn carry_out(
    workspace: Workspace,
    job: Job,
    dismissals: Dismissals,
    transcript: Transcript,
    deadline: Instant,
) -> Result<Reviewed, Failure> {
    let request = &job.request;
    transcript.emit(Event::Step { step: Step::Fetch });
    let merge_base = workspace.prepare(&request.base_sha, &request.head_sha).await?;

    transcript.emit(Event::Step { step: Step::Plan });
    let (mut settings, files) = match configure(&workspace, request, &merge_base, &transcript).await? {
        Configured::Review(settings, files) => (*settings, files),
        Configured::Skip(reason) => {
            let report = Report { notices: transcript.totals().notices.clone(), ..job.refunded_report(&merge_base) };
            return Ok(report.skipped(PublicationKind::Silent, reason).into());
        }
    };
    model::apply_limits(&mut settings, &job.limits, &transcript);
    let client = model::client(&job, &settings, &transcript, deadline)?;
    let change = Change::load(&workspace, request, merge_base, files, &settings).await?;
    let instructions = instructions::load(&workspace, request, &settings, &change.diffs, &transcript).await?;
    let run =
        Run { workspace, job, settings, change, instructions, client, transcript, deadline, shared: Shared::default() };

    let is_review = run.job.request.command == Command::Review;
    let earlier_findings = run.job.earlier.iter().flat_map(|earlier| &earlier.findings);
    let has_findings_to_check = is_review && earlier_findings.into_iter().any(|tracked| tracked.finding.is_open());
    if run.change.diffs.is_empty() && !has_findings_to_check {
        let reason = match run.change.files.is_empty() {
            true => "There is nothing to review: the head does not differ from its merge base.",
            false => "There is nothing to review: every changed file is one that reviews leave out.",
        };
        return Ok(run.report().skipped(PublicationKind::Note, reason.into()).into());
    }
    let reviewed = if is_review { review(&run, dismissals).await } else { summary::summarise(&run).await };
    reviewed.map_err(|failure| model::assign_blame(failure, &run))
}

async fn review(run: &Run, dismissals: Dismissals) -> Result<Reviewed, Failure> {
    let (files, instructions_digest) = (run.change.digests(), digest([run.instructions.as_str()]));
    let mut plan = Plan::new(run, &files, &instructions_digest);
    let reverts = plan::reverts(run, &plan.reverted).await;
    plan.show_reverts(run, &reverts);
    if run.settings.agent_mode == AgentMode::Off {
        run.notice("Reviewed in single shots, without tools, because agent-mode is off.".into());
    }

    let mut carried = carry::follow_earlier_findings(run).await?;
    let submitted = reviewer::review(run, &plan, &carried.findings).await?;
    carried.rerun_reproducers(run).await;
    carried.doubt(&submitted.named_fixed);
    let (findings, just_fixed) = judge::settle(run, carried, submitted.findings).await?;

    let mut state = SessionState {
        head_sha: run.job.request.head_sha.clone(),
        merge_base_sha: run.change.merge_base.clone(),
        instructions_digest,
        files,
        findings,
        coverage: run.change.coverage(),
        request_changes: run.settings.request_changes,
        requested_at: run.job.requested_at,
    };
    for dismissal in dismissals.await {
        state.dismiss(&dismissal);
    }
    let anchorable =
        state.findings.iter().map(|tracked| &tracked.finding).filter(|finding| run.change.can_anchor(finding));
    let anchorable = anchorable.map(|finding| finding.id.clone()).collect();
    let details = ReviewDetails { optional_note: submitted.optional_note, just_fixed, anchorable };
    let result = run.report().review(&state, details, &run.settings);
    state.prune();
    run.release_lab();
    let notes = std::mem::take(&mut run.transcript.totals().remembered);
    Ok(Reviewed { result, state: Some(state), notes })
}
