//! Comments in a pull request's conversation, and reactions to them.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use super::{Answer, Call, body_of};
use crate::github::Comment;
use crate::github::http::{Refusal, refuse, reply};

const REACTIONS: [&str; 8] = ["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"];

pub(super) fn list(call: Call, number: &str) -> Answer {
    call.require_read()?;
    let view = call.view(call.find_pull(number)?);
    call.page(&view.pull.comments, |comment| view.comment(comment))
}

pub(super) fn create(mut call: Call, number: &str) -> Answer {
    let (author, pull) = (call.require_write()?, call.find_pull(number)?);
    let body = body_of(&call.request.json()?)?;
    let comment = Comment { id: call.world.next_id(), author, body, edits: 0, reactions: Vec::new() };
    call.pulls()[pull].comments.push(comment.clone());
    Ok(reply(201, call.view(pull).comment(&comment)))
}

/// Write access is enough to edit anybody's comment.
pub(super) fn edit(mut call: Call, id: &str) -> Answer {
    let (pull, position) = find_for_writing(&call, id)?;
    let body = body_of(&call.request.json()?)?;
    let comment = &mut call.pulls()[pull].comments[position];
    comment.body = body;
    comment.edits += 1;
    let view = call.view(pull);
    Ok(reply(200, view.comment(&view.pull.comments[position])))
}

pub(super) fn delete(mut call: Call, id: &str) -> Answer {
    let (pull, position) = find_for_writing(&call, id)?;
    call.pulls()[pull].comments.remove(position);
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) fn react(mut call: Call, id: &str) -> Answer {
    let (pull, position) = find_for_writing(&call, id)?;
    let fields = call.request.json()?;
    let content = REACTIONS.into_iter().find(|name| fields["content"] == *name);
    let content = content.ok_or_else(|| refuse(422, "Validation Failed"))?.to_owned();
    let reactions = &mut call.pulls()[pull].comments[position].reactions;
    let is_new = !reactions.contains(&content);
    reactions.extend(is_new.then(|| content.clone()));
    Ok(reply(if is_new { 201 } else { 200 }, json!({"content": content})))
}

fn find_for_writing(call: &Call, id: &str) -> Result<(usize, usize), Refusal> {
    call.require_write()?;
    call.find_in_pulls(|pull| pull.comments.iter().position(|comment| comment.id.to_string() == id))
}
