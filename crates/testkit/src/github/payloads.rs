//! The JSON shapes that the REST API and webhooks share.

use serde_json::{Value, json};

use super::world::{DEFAULT_BRANCH, PullState, RepositoryState, World};
use super::{Comment, Review, ReviewComment, User};

#[derive(Clone, Copy)]
pub(super) struct PullView<'a> {
    pub world: &'a World,
    pub repository: &'a RepositoryState,
    pub pull: &'a PullState,
}

pub(super) fn user(world: &World, user: &User) -> Value {
    json!({
        "login": user.login,
        "id": user.id,
        "node_id": format!("U_{}", user.id),
        "type": user.kind,
        "site_admin": false,
        "avatar_url": format!("{}/avatars/{}", world.url, user.id),
        "html_url": format!("{}/{}", world.url, user.login),
    })
}

fn user_named(world: &World, login: Option<&str>) -> Value {
    login.and_then(|login| world.find_user(login)).map_or(Value::Null, |found| user(world, found))
}

pub(super) fn repository(world: &World, repository: &RepositoryState) -> Value {
    let full_name = world.full_name(repository);
    json!({
        "id": repository.id,
        "node_id": format!("R_{}", repository.id),
        "name": repository.name,
        "full_name": full_name,
        "owner": user(world, world.user_by_id(repository.owner)),
        "private": !repository.is_public(),
        "visibility": repository.visibility,
        "fork": false,
        "archived": false,
        "description": null,
        "default_branch": DEFAULT_BRANCH,
        "html_url": format!("{}/{full_name}", world.url),
        "clone_url": format!("{}/{full_name}.git", world.url),
        "url": format!("{}/repos/{full_name}", world.api_url),
    })
}

impl PullView<'_> {
    fn author(self) -> Value {
        user_named(self.world, self.pull.details.author.as_deref())
    }

    fn html_url(self) -> String {
        format!("{}/{}/pull/{}", self.world.url, self.world.full_name(self.repository), self.pull.number)
    }

    fn head_repository(self) -> Value {
        let mut head = repository(self.world, self.repository);
        if self.pull.from_fork {
            let owner = self.world.find_user("stranger").expect("the fork's owner");
            head["id"] = (self.repository.id + 1_000_000_000).into();
            head["full_name"] = format!("{}/{}", owner.login, self.repository.name).into();
            head["owner"] = user(self.world, owner);
            head["fork"] = true.into();
        }
        head
    }

    /// The fields that a pull request shares with the issue that it also is.
    fn issue(self) -> Value {
        let details = &self.pull.details;
        json!({
            "id": self.repository.id + u64::from(self.pull.number),
            "number": self.pull.number,
            "state": if details.open { "open" } else { "closed" },
            "locked": false,
            "title": details.title,
            "body": details.body,
            "user": self.author(),
            "draft": details.draft,
            "labels": details.labels.iter().map(|name| json!({"name": name, "color": "ededed"})).collect::<Vec<_>>(),
            "author_association": "CONTRIBUTOR",
            "html_url": self.html_url(),
        })
    }

    pub fn pull_request(self) -> Value {
        let end = |branch: &str, sha: &str, repo: Value| {
            let label = format!("{}:{branch}", repo["owner"]["login"].as_str().unwrap_or_default());
            json!({"label": label, "ref": branch, "sha": sha, "user": repo["owner"], "repo": repo})
        };
        let mut pull = self.issue();
        pull["base"] = end(DEFAULT_BRANCH, &self.pull.base_sha, repository(self.world, self.repository));
        pull["head"] = end(&self.pull.branch(), &self.pull.head_sha, self.head_repository());
        pull
    }

    pub fn comment(self, comment: &Comment) -> Value {
        json!({
            "id": comment.id,
            "node_id": format!("IC_{}", comment.id),
            "user": user_named(self.world, Some(&comment.author)),
            "body": comment.body,
            "created_at": "2026-01-01T00:00:00Z",
            "updated_at": if comment.edits == 0 { "2026-01-01T00:00:00Z" } else { "2026-01-01T00:01:00Z" },
            "author_association": "CONTRIBUTOR",
            "html_url": format!("{}#issuecomment-{}", self.html_url(), comment.id),
        })
    }

    pub fn review(self, review: &Review) -> Value {
        json!({
            "id": review.id,
            "user": user_named(self.world, Some(&review.author)),
            "body": review.body,
            "state": review.state,
            "commit_id": review.commit_id,
            "html_url": format!("{}#pullrequestreview-{}", self.html_url(), review.id),
        })
    }

    pub fn review_comment(self, comment: &ReviewComment) -> Value {
        json!({
            "id": comment.id,
            "pull_request_review_id": comment.review_id,
            "user": user_named(self.world, Some(&comment.author)),
            "body": comment.body,
            "path": comment.path,
            "side": comment.side,
            "start_line": comment.start_line,
            "line": comment.line,
            "commit_id": comment.commit_id,
            "html_url": format!("{}#discussion_r{}", self.html_url(), comment.id),
        })
    }
}

pub(super) fn pull_request_event(view: PullView, action: &str) -> Value {
    json!({
        "action": action,
        "number": view.pull.number,
        "pull_request": view.pull_request(),
        "repository": repository(view.world, view.repository),
        "sender": view.author(),
    })
}

/// It names no commit: a workflow has to ask for the pull request.
pub(super) fn issue_comment_event(view: PullView, id: u64) -> Value {
    let comment = view.comment(view.pull.comments.iter().find(|comment| comment.id == id).expect("a comment's id"));
    let mut issue = view.issue();
    issue["pull_request"] = json!({"html_url": view.html_url(), "merged_at": null});
    json!({
        "action": "created",
        "issue": issue,
        "sender": comment["user"],
        "comment": comment,
        "repository": repository(view.world, view.repository),
    })
}

/// GitHub leaves `pull_requests` empty when the head is in a fork.
pub(super) fn workflow_run_event(view: PullView) -> Value {
    let pull = view.pull;
    let listed = json!({"number": pull.number, "head": {"sha": pull.head_sha}, "base": {"sha": pull.base_sha}});
    json!({
        "action": "completed",
        "workflow_run": {
            "id": 9_000_000_001_u64,
            "name": "Plori review",
            "event": "pull_request",
            "status": "completed",
            "conclusion": "success",
            "run_attempt": 1,
            "head_branch": pull.branch(),
            "head_sha": pull.head_sha,
            "head_repository": view.head_repository(),
            "repository": repository(view.world, view.repository),
            "actor": view.author(),
            "pull_requests": if pull.from_fork { vec![] } else { vec![listed] },
        },
        "repository": repository(view.world, view.repository),
        "sender": view.author(),
    })
}

pub(super) fn push_event(world: &World, state: &RepositoryState, before: &str) -> Value {
    json!({
        "ref": format!("refs/heads/{DEFAULT_BRANCH}"),
        "before": before,
        "after": state.tip,
        "deleted": false,
        "head_commit": {"id": state.tip, "message": "Change the code"},
        "repository": repository(world, state),
        "sender": user_named(world, Some("dev")),
    })
}
