//! The REST API: who is asking, which repository they mean, and whether they may.

mod comments;
mod repositories;
mod reviews;

use axum::response::Response;
use serde_json::{Value, json};

use super::http::{Refusal, Request, not_found, refuse, reply, with_header};
use super::payloads::{self, PullView};
use super::world::{Grant, Level, Permissions, PullState, RepositoryState, World};
use super::{User, oauth};

const MAX_BODY_BYTES: usize = 262_144;

type Answer = Result<Response, Refusal>;

/// A request about one repository, from someone who can see it.
struct Call<'a> {
    world: &'a mut World,
    request: &'a Request,
    grant: Option<Grant>,
    access: Permissions,
    index: usize,
}

pub(super) fn handle(world: &mut World, request: &Request) -> Answer {
    if request.header("user-agent").is_empty() {
        return Err(refuse(403, "Please make sure your request has a User-Agent header"));
    }
    let (method, segments) = (request.method.as_str(), request.segments());
    if let ("DELETE", ["applications", client_id, "token" | "grant"]) = (method, segments.as_slice()) {
        return oauth::revoke(world, request, client_id);
    }
    let grant = request.token.as_ref().map(|token| world.tokens.get(token).copied());
    let grant = grant.map(|known| known.ok_or_else(|| refuse(401, "Bad credentials"))).transpose()?;
    let viewer =
        || grant.map(|grant| world.user_by_id(grant.user())).ok_or_else(|| refuse(401, "Requires authentication"));
    let show = |user: Option<&User>| Ok(reply(200, payloads::user(world, user.ok_or_else(not_found)?)));
    let (index, moved, path) = match (method, segments.as_slice()) {
        ("GET", ["user"]) if matches!(grant, Some(Grant::Installation { .. })) => return Err(not_accessible()),
        ("GET", ["user"]) => return show(Some(viewer()?)),
        ("GET", ["user", id]) => return show(world.users.iter().find(|user| user.id.to_string() == *id)),
        ("GET", ["users", login]) => return show(world.find_user(login)),
        ("POST", ["graphql"] | ["api", "graphql"]) if request.body.contains("viewer") => {
            return Ok(reply(200, json!({"data": {"viewer": {"login": viewer()?.login}}})));
        }
        (_, ["repos", owner, name, path @ ..]) => {
            let (index, moved) = world.find_repository(owner, name).ok_or_else(not_found)?;
            (index, moved, path)
        }
        (_, ["repositories", id, path @ ..]) => {
            let index = world.repositories.iter().position(|repository| repository.id.to_string() == *id);
            (index.ok_or_else(not_found)?, false, path)
        }
        _ => return Err(not_found()),
    };
    let access = world.repositories[index].access(grant).ok_or_else(not_found)?;
    let call = Call { world, request, grant, access, index };
    if moved {
        let response = *refuse(if method == "GET" { 301 } else { 307 }, "Moved Permanently");
        return Ok(with_header(response, "location", call.url_by_id(path, &[])));
    }
    route(call, method, path)
}

fn route(call: Call, method: &str, path: &[&str]) -> Answer {
    match (method, path) {
        ("GET", []) => repositories::show(call),
        ("GET", ["collaborators", login, "permission"]) => repositories::permission(call, login),
        ("GET", ["compare", range]) => repositories::compare(call, range),
        ("GET", ["git", "commits", sha]) => repositories::show_commit(call, sha),
        ("GET", ["pulls"]) => repositories::list_pulls(call),
        ("GET", ["pulls", number]) => repositories::show_pull(call, number),
        ("GET", ["pulls", number, "files"]) => repositories::list_files(call, number),
        ("GET", ["issues", number, "comments"]) => comments::list(call, number),
        ("POST", ["issues", number, "comments"]) => comments::create(call, number),
        ("PATCH", ["issues", "comments", id]) => comments::edit(call, id),
        ("DELETE", ["issues", "comments", id]) => comments::delete(call, id),
        ("POST", ["issues", "comments", id, "reactions"]) => comments::react(call, id),
        ("GET", ["pulls", number, "reviews"]) => reviews::list(call, number),
        ("POST", ["pulls", number, "reviews"]) => reviews::create(call, number),
        ("PUT", ["pulls", number, "reviews", id, "dismissals"]) => reviews::dismiss(call, number, id),
        ("GET", ["pulls", number, "comments"]) => reviews::list_comments(call, number),
        ("PATCH", ["pulls", "comments", id]) => reviews::edit_comment(call, id),
        _ => Err(not_found()),
    }
}

impl Call<'_> {
    fn repository(&self) -> &RepositoryState {
        &self.world.repositories[self.index]
    }

    fn pulls(&mut self) -> &mut [PullState] {
        &mut self.world.repositories[self.index].pulls
    }

    /// The index of the pull request with that number.
    fn find_pull(&self, number: &str) -> Result<usize, Refusal> {
        self.repository().pulls.iter().position(|pull| pull.number.to_string() == number).ok_or_else(not_found)
    }

    /// The indexes of the first item that `position` finds in any pull request, and of that pull request.
    fn find_in_pulls(&self, position: impl Fn(&PullState) -> Option<usize>) -> Result<(usize, usize), Refusal> {
        let mut pulls = self.repository().pulls.iter().enumerate();
        pulls.find_map(|(index, pull)| Some((index, position(pull)?))).ok_or_else(not_found)
    }

    fn view(&self, pull: usize) -> PullView<'_> {
        PullView { world: self.world, repository: self.repository(), pull: &self.repository().pulls[pull] }
    }

    fn require_read(&self) -> Result<(), Refusal> {
        if self.access.pull_requests >= Level::Read { Ok(()) } else { Err(not_accessible()) }
    }

    /// The login that the write is made as.
    fn require_write(&self) -> Result<String, Refusal> {
        let grant = self.grant.ok_or_else(|| refuse(401, "Requires authentication"))?;
        if self.access.pull_requests < Level::Write {
            return Err(Box::new(with_header(
                *not_accessible(),
                "x-accepted-github-permissions",
                "pull_requests=write",
            )));
        }
        Ok(self.world.user_by_id(grant.user()).login.clone())
    }

    /// Like GitHub's own links, it names the repository by its id.
    fn url_by_id(&self, path: &[&str], replaced: &[(&str, String)]) -> String {
        let enterprise = self.world.url.ends_with(self.request.header("host"));
        let root = if enterprise { format!("{}/api/v3", self.world.url) } else { self.world.api_url.clone() };
        let path: String = path.iter().map(|segment| format!("/{segment}")).collect();
        let mut query = self.request.query.clone();
        query.extend(replaced.iter().map(|(name, value)| (name.to_string(), value.clone())));
        let url = url::Url::parse_with_params(&format!("{root}/repositories/{}{path}", self.repository().id), query);
        url.expect("a valid address").as_str().trim_end_matches('?').to_owned()
    }

    fn page<T>(&self, items: &[T], render: impl Fn(&T) -> Value) -> Answer {
        let number = |name, default: usize| self.request.parameter(name).parse().unwrap_or(default).max(1);
        let (size, page) = (number("per_page", 30).min(100), number("page", 1));
        let response = reply(200, items.iter().skip((page - 1) * size).take(size).map(render).collect());
        let last = items.len().div_ceil(size);
        if page >= last {
            return Ok(response);
        }
        let segments = self.request.segments();
        let path = &segments[if segments[0] == "repos" { 3 } else { 2 }..];
        let link = |page: usize| self.url_by_id(path, &[("page", page.to_string())]);
        Ok(with_header(response, "link", format!(r#"<{}>; rel="next", <{}>; rel="last""#, link(page + 1), link(last))))
    }
}

fn not_accessible() -> Refusal {
    refuse(403, "Resource not accessible by integration")
}

/// Reviews are refused with plain strings in `errors`.
fn unprocessable(error: &str) -> Refusal {
    Box::new(reply(422, json!({"message": "Unprocessable Entity", "errors": [error], "status": "422"})))
}

/// The `body` field of a comment or review.
fn body_of(fields: &Value) -> Result<String, Refusal> {
    let message = match fields["body"].as_str().unwrap_or_default() {
        body if body.trim().is_empty() => "Body cannot be blank",
        body if body.len() > MAX_BODY_BYTES => "Body is too long (maximum is 65536 characters)",
        body => return Ok(body.into()),
    };
    let error = json!({"resource": "IssueComment", "code": "unprocessable", "field": "data", "message": message});
    Err(Box::new(reply(422, json!({"message": "Validation Failed", "errors": [error], "status": "422"}))))
}
