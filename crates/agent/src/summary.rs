//! The `summary` command: one request, with no tools.

use plori_llm::{Conversation, Error};
use plori_review::bundle::{Bundle, Part};
use plori_review::text::count;
use plori_review::{Event, Failure, FailureCode, SkippedFile, Step};

use crate::model::failure_of;
use crate::run::Run;
use crate::{Reviewed, prompts};

/// Kept free for the list of files that did not fit.
const MARGIN_BYTES: usize = 4200;
const MAX_OVERFLOWS: u32 = 3;

pub(crate) async fn summarise(run: &Run) -> Result<Reviewed, Failure> {
    run.emit(Event::Step { step: Step::Review });
    let mut opening = Conversation::new(prompts::SUMMARY, Vec::new());
    opening.push_user(prompts::pull_request(&run.job.request).as_str());
    let mut capacity = run.settings.max_diff_size.0 as usize;
    let mut overflows = 0;
    let (reply, left_out) = loop {
        let room = run.client.room(&opening);
        let (shown, left_out) =
            Bundle::fill(run.change.diffs.iter().map(Part::whole), capacity.min(room - MARGIN_BYTES.min(room / 2)));
        let mut message = format!("The diff:\n{}", shown.render());
        if !left_out.is_empty() {
            message += &format!("Also changed, but too large to show: {}", prompts::path_list(&left_out));
        }
        let mut conversation = opening.clone();
        conversation.push_user(message.as_str());
        match run.client.complete(&mut conversation, "summary").await {
            Ok(reply) => break (reply, left_out),
            Err(Error::Overflow { .. }) if overflows < MAX_OVERFLOWS => {
                (capacity, overflows) = (shown.size() / 2, overflows + 1)
            }
            Err(error) => return Err(failure_of(error)),
        }
    };
    if reply.text.trim().is_empty() {
        return Err(Failure::new(
            FailureCode::InvalidReview,
            "The model's summary was empty. Comment /summary to try again.",
        ));
    }
    if !left_out.is_empty() {
        run.notice(format!(
            "{} did not fit the request, and the model saw only the names.",
            count(left_out.len(), "file")
        ));
    }
    let mut report = run.report();
    report.coverage.reviewed.retain(|path| left_out.binary_search(&path.as_str()).is_err());
    let skipped =
        left_out.iter().map(|path| SkippedFile { path: (*path).into(), reason: "did not fit the summary".into() });
    report.coverage.skipped.extend(skipped);
    Ok(report.summary(&reply.text).into())
}
