//! Reviews and their inline comments.

use serde::Deserialize;
use serde_json::Value;

use super::{Answer, Call, body_of, unprocessable};
use crate::github::http::{Refusal, not_found, refuse, reply};
use crate::github::patches::ChangedFile;
use crate::github::{Review, ReviewComment};

#[derive(Deserialize)]
struct Anchor {
    path: String,
    line: u32,
    side: Option<String>,
    start_line: Option<u32>,
    start_side: Option<String>,
}

pub(super) fn list(call: Call, number: &str) -> Answer {
    call.require_read()?;
    let view = call.view(call.find_pull(number)?);
    call.page(&view.pull.reviews, |review| view.review(review))
}

pub(super) fn list_comments(call: Call, number: &str) -> Answer {
    call.require_read()?;
    let view = call.view(call.find_pull(number)?);
    call.page(&view.pull.review_comments, |comment| view.review_comment(comment))
}

/// One bad anchor refuses the whole review, and the reply does not say which.
pub(super) fn create(mut call: Call, number: &str) -> Answer {
    let (author, index, fields) = (call.require_write()?, call.find_pull(number)?, call.request.json()?);
    let pull = call.view(index).pull;
    let state = match fields["event"].as_str() {
        None => "PENDING",
        Some("COMMENT") => "COMMENTED",
        Some("REQUEST_CHANGES" | "APPROVE") if pull.details.author.as_ref() == Some(&author) => {
            return Err(unprocessable("Review Can not request changes on your own pull request"));
        }
        Some("REQUEST_CHANGES") => "CHANGES_REQUESTED",
        Some("APPROVE") => "APPROVED",
        Some(_) => return Err(unprocessable("Variable $event was provided an invalid value")),
    };
    let body = if matches!(state, "PENDING" | "APPROVED") { String::new() } else { body_of(&fields)? };
    let commit_id = fields["commit_id"].as_str().unwrap_or(&pull.head_sha).to_owned();
    let files = pull.files.get(&commit_id).cloned();
    let files = files.ok_or_else(|| unprocessable("The commitOID is not part of the pull request"))?;
    let review = Review { id: call.world.next_id(), author, body, state, commit_id };
    let comments = fields["comments"].as_array().into_iter().flatten();
    let comments = comments.map(|fields| inline_comment(call.world.next_id(), &review, &files, fields));
    let comments = comments.collect::<Result<Vec<_>, _>>()?;
    let pull = &mut call.pulls()[index];
    pull.review_comments.extend(comments);
    pull.reviews.push(review.clone());
    Ok(reply(200, call.view(index).review(&review)))
}

fn inline_comment(id: u64, review: &Review, files: &[ChangedFile], fields: &Value) -> Result<ReviewComment, Refusal> {
    let anchor = Anchor::deserialize(fields).map_err(|error| refuse(422, &format!("Invalid request. {error}")))?;
    let side = anchor.side.unwrap_or_else(|| "RIGHT".into());
    let file = files.iter().find(|file| file.filename == anchor.path);
    let file = file.ok_or_else(|| unprocessable("Path could not be resolved"))?;
    let hunk = file.hunk_of(&side, anchor.line).ok_or_else(|| unprocessable("Line could not be resolved"))?;
    if let Some(start_line) = anchor.start_line {
        if start_line >= anchor.line {
            return Err(unprocessable("Pull request review thread start line must precede the end line."));
        }
        if file.hunk_of(anchor.start_side.as_deref().unwrap_or("RIGHT"), start_line) != Some(hunk) {
            return Err(unprocessable(
                "Pull request review thread start line must be part of the same hunk as the line.",
            ));
        }
    }
    Ok(ReviewComment {
        id,
        review_id: review.id,
        author: review.author.clone(),
        body: body_of(fields)?,
        path: anchor.path,
        side,
        start_line: anchor.start_line,
        line: anchor.line,
        commit_id: review.commit_id.clone(),
        edits: 0,
    })
}

pub(super) fn dismiss(mut call: Call, number: &str, id: &str) -> Answer {
    call.require_write()?;
    let pull = call.find_pull(number)?;
    if call.request.json()?["message"].as_str().is_none_or(str::is_empty) {
        return Err(refuse(422, "Invalid request. \"message\" wasn't supplied."));
    }
    let review = call.pulls()[pull].reviews.iter_mut().find(|review| review.id.to_string() == id);
    let review = review.ok_or_else(not_found)?;
    if !matches!(review.state, "CHANGES_REQUESTED" | "APPROVED") {
        return Err(unprocessable(&format!("Can not dismiss a {} pull request review", review.state.to_lowercase())));
    }
    review.state = "DISMISSED";
    let review = review.clone();
    Ok(reply(200, call.view(pull).review(&review)))
}

pub(super) fn edit_comment(mut call: Call, id: &str) -> Answer {
    call.require_write()?;
    let (pull, position) =
        call.find_in_pulls(|pull| pull.review_comments.iter().position(|comment| comment.id.to_string() == id))?;
    let body = body_of(&call.request.json()?)?;
    let comment = &mut call.pulls()[pull].review_comments[position];
    comment.body = body;
    comment.edits += 1;
    let view = call.view(pull);
    Ok(reply(200, view.review_comment(&view.pull.review_comments[position])))
}
