//! Reading a repository, its people and its pull requests.

use axum::response::IntoResponse;
use serde_json::json;

use super::{Answer, Call, not_accessible};
use crate::github::http::{Refusal, not_found, refuse, reply};
use crate::github::world::{Grant, Level, Role};
use crate::github::{git, payloads};

pub(super) fn show(call: Call) -> Answer {
    let mut repository = payloads::repository(call.world, call.repository());
    if let Some(grant) = call.grant {
        // A job token is shown with no permissions, whatever it can do.
        let is_job = matches!(grant, Grant::Installation { .. });
        let role = if is_job { Role::None } else { call.repository().role_of(grant.user()) };
        repository["permissions"] = json!({
            "admin": role >= Role::Admin,
            "maintain": role >= Role::Maintain,
            "push": role >= Role::Write,
            "triage": role >= Role::Triage,
            "pull": role >= Role::Read,
        });
    }
    Ok(reply(200, repository))
}

pub(super) fn permission(call: Call, login: &str) -> Answer {
    let repository = call.repository();
    match call.grant {
        None => return Err(refuse(401, "Requires authentication")),
        Some(Grant::Installation { repository: id, .. }) if id == repository.id => {}
        Some(grant) if repository.role_of(grant.user()) >= Role::Write => {}
        Some(_) => return Err(refuse(403, "Must have push access to view collaborator permission.")),
    }
    let user = call.world.find_user(login).ok_or_else(|| refuse(404, &format!("{login} is not a user")))?;
    let role = repository.role_of(user.id);
    let permission = match role {
        Role::Maintain => Role::Write,
        Role::Triage => Role::Read,
        role => role,
    };
    Ok(reply(200, json!({"permission": permission, "role_name": role, "user": payloads::user(call.world, user)})))
}

pub(super) fn compare(call: Call, range: &str) -> Answer {
    require_contents_or(&call, Level::None)?;
    let (base, head) = range.split_once("...").ok_or_else(not_found)?;
    let merge_base = git::try_run(&call.world.git_dir(call.index), &["merge-base", "--end-of-options", base, head]);
    Ok(reply(200, json!({"merge_base_commit": {"sha": merge_base.map_err(|_| not_found())?}})))
}

pub(super) fn show_commit(call: Call, sha: &str) -> Answer {
    require_contents_or(&call, Level::None)?;
    let parents = git::try_run(&call.world.git_dir(call.index), &["log", "-1", "--format=%P", "--end-of-options", sha]);
    let parents: Vec<_> = parents.map_err(|_| not_found())?.split_whitespace().map(|sha| json!({"sha": sha})).collect();
    Ok(reply(200, json!({"sha": sha, "parents": parents})))
}

pub(super) fn list_pulls(call: Call) -> Answer {
    call.require_read()?;
    let state = call.request.query.get("state").map_or("open", String::as_str);
    let head = call.request.query.get("head");
    let pulls: Vec<_> = (0..call.repository().pulls.len())
        .rev()
        .map(|pull| call.view(pull).pull_request())
        .filter(|pull| state == "all" || pull["state"] == state)
        .filter(|pull| head.is_none_or(|head| pull["head"]["label"] == **head))
        .collect();
    call.page(&pulls, Clone::clone)
}

pub(super) fn show_pull(call: Call, number: &str) -> Answer {
    require_contents_or(&call, call.access.pull_requests)?;
    let view = call.view(call.find_pull(number)?);
    if call.request.header("accept").ends_with(".diff") {
        let range = format!("{}...{}", view.pull.base_sha, view.pull.head_sha);
        return Ok(git::run(&call.world.git_dir(call.index), &["diff", "-M", &range]).into_response());
    }
    Ok(reply(200, view.pull_request()))
}

pub(super) fn list_files(call: Call, number: &str) -> Answer {
    call.require_read()?;
    let pull = call.view(call.find_pull(number)?).pull;
    call.page(&pull.files[&pull.head_sha], |file| json!(file))
}

fn require_contents_or(call: &Call, other: Level) -> Result<(), Refusal> {
    if call.access.contents.max(other) >= Level::Read { Ok(()) } else { Err(not_accessible()) }
}
