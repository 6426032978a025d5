//! Has the model review the planned files, in bundles that run side by side behind one shared prompt prefix.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use plori_llm::Conversation;
use plori_review::bundle::{Bundle, Part, pack};
use plori_review::{Event, Failure, FailureCode, Step, TrackedFinding};
use plori_workspace::OutsideUse;

use crate::dialogue::{Dialogue, Stop};
use crate::model::{HOW_TO_NARROW, does_not_fit};
use crate::plan::Plan;
use crate::prompts;
use crate::run::Run;
use crate::tools::Role;
use crate::vet::{self, Vetted};

/// Kept free beside a bundle for its list of other files, and for a correction.
const BUNDLE_MARGIN_BYTES: usize = 7000;
/// Below this, splitting further would only send the prompt again and again.
const MIN_BUNDLE_BYTES: usize = 400;
const BYTES_PER_TOKEN: usize = 4;

#[derive(Default)]
pub(crate) struct Submitted {
    /// Each conversation's findings, anchored and proved.
    pub findings: Vec<Vec<TrackedFinding>>,
    pub named_fixed: Vec<String>,
    pub optional_note: Option<String>,
}

struct Reviewer<'a> {
    run: &'a Run,
    plan: &'a Plan<'a>,
    context: String,
    outside_uses: Vec<OutsideUse>,
    conversations_opened: AtomicUsize,
}

pub(crate) async fn review<'a>(
    run: &'a Run,
    plan: &'a Plan<'a>,
    earlier: &[TrackedFinding],
) -> Result<Submitted, Failure> {
    if plan.to_review.is_empty() {
        run.emit(Event::Planned { files: 0, bundles: 0 });
        return Ok(Submitted::default());
    }
    let outside_uses = match run.uses_tools() {
        true => run.workspace.outside_uses(&run.change.merge_base, &run.job.request.head_sha, &run.change.diffs).await,
        false => Vec::new(),
    };
    let context = prompts::shared_context(run, plan, earlier);
    let reviewer = Reviewer { run, plan, context, outside_uses, conversations_opened: AtomicUsize::new(0) };
    let bundles = pack(plan.to_review.iter().map(|diff| Part::whole(diff)).collect(), reviewer.capacity());
    reviewer.check_affordable(&bundles)?;
    run.emit(Event::Planned { files: plan.to_review.len(), bundles: bundles.len() });
    run.emit(Event::Step { step: Step::Review });

    let mut submitted = Submitted::default();
    for vetted in reviewer.review_all(bundles).await? {
        submitted.findings.push(vetted.findings);
        submitted.named_fixed.extend(vetted.named_fixed);
        submitted.optional_note = submitted.optional_note.or(vetted.optional_note);
    }
    Ok(submitted)
}

impl<'a> Reviewer<'a> {
    fn prefix(&self, with_tools: bool) -> Conversation {
        let mut conversation = prompts::open(self.run, Role::Reviewer, with_tools);
        conversation.push_user(self.context.as_str());
        conversation.mark_shared_prefix();
        conversation
    }

    /// How much diff goes in one bundle. With tools, a third of the request is left for what the model pulls.
    fn capacity(&self) -> usize {
        let (settings, with_tools) = (&self.run.settings, self.run.uses_tools());
        let room = self.run.client.room(&self.prefix(with_tools));
        let room = room - BUNDLE_MARGIN_BYTES.min(room / 4);
        let (room, limit) = match with_tools {
            true => (room / 3 * 2, settings.agent_max_diff_size.unwrap_or(settings.max_diff_size)),
            false => (room, settings.max_diff_size),
        };
        room.min(limit.0 as usize).max(MIN_BUNDLE_BYTES)
    }

    /// Fails before the first request if even one turn for each bundle would pass the run's budget.
    fn check_affordable(&self, bundles: &[Bundle<'_>]) -> Result<(), Failure> {
        let prefix = self.prefix(self.run.uses_tools()).bytes();
        let needed = (bundles.iter().map(|bundle| prefix + bundle.size()).sum::<usize>() / BYTES_PER_TOKEN) as u64;
        let left = self.run.client.tokens_left();
        if needed <= left {
            return Ok(());
        }
        let message = format!(
            "Reading this diff takes about {needed} tokens, and the run's token budget has {left}. {HOW_TO_NARROW}"
        );
        Err(Failure::new(FailureCode::TokenLimit, message))
    }

    fn review_all(&'a self, bundles: Vec<Bundle<'a>>) -> BoxFuture<'a, Result<Vec<Vetted>, Failure>> {
        let reviews: Vec<_> = bundles.into_iter().map(|bundle| self.review_or_split(bundle)).collect();
        async move { Ok(try_join_all(reviews).await?.into_iter().flatten().collect()) }.boxed()
    }

    async fn review_or_split(&'a self, bundle: Bundle<'a>) -> Result<Vec<Vetted>, Failure> {
        let smaller = match self.converse(&bundle).await {
            Ok(vetted) => return Ok(vec![vetted]),
            Err(Stop::Failed(failure)) => return Err(failure),
            Err(Stop::ToolsRejected) => {
                self.run.give_up_tools();
                pack(bundle.parts, self.capacity())
            }
            Err(Stop::TooLarge(reason)) => {
                let (size, path) = (bundle.size(), &bundle.parts[0].diff.file.path);
                let smaller = pack(bundle.parts, self.capacity().min(size / 2).max(MIN_BUNDLE_BYTES));
                if smaller.len() == 1 {
                    return Err(does_not_fit(&format!("Even a small part of the diff of {path}"), &reason));
                }
                smaller
            }
        };
        self.review_all(smaller).await
    }

    async fn converse(&self, bundle: &Bundle<'_>) -> Result<Vetted, Stop> {
        let _turn = self.run.shared.conversations.acquire().await;
        let with_tools = self.run.uses_tools();
        let mut opening = self.prefix(with_tools);
        opening.push_user(prompts::bundle_message(bundle, self.plan, &self.outside_uses).as_str());
        let label = format!("review {}", self.conversations_opened.fetch_add(1, Ordering::Relaxed) + 1);
        vet::until_sound(self.run, Dialogue::new(self.run, Role::Reviewer, label, opening, with_tools)).await
    }
}
