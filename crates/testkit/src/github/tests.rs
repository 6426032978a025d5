//! Other tests lean on the local GitHub's refusals, so these show that it makes them.

use std::path::Path;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{GitHub, Permissions, Pull, Visibility, git};

/// A pull request that changes lines 2 and 29 of thirty, which gives two hunks.
fn pull_request(visibility: Visibility, from_fork: bool) -> Pull {
    let local = TempDir::new().unwrap();
    git::run(local.path(), &["init", "--quiet"]);
    let repository = GitHub::start().create_repository("octo/shop", visibility);
    commit_lines(local.path(), &[]);
    repository.push(local.path(), "HEAD", "main");
    commit_lines(local.path(), &[2, 29]);
    if from_fork { repository.open_fork_pull(local.path(), "HEAD") } else { repository.open_pull(local.path(), "HEAD") }
}

fn commit_lines(local: &Path, changed: &[u32]) {
    let text: String = (1..=30).map(|line| format!("{line} {}\n", changed.contains(&line))).collect();
    std::fs::write(local.join("a.txt"), text).unwrap();
    git::run(local, &["add", "."]);
    git::run(local, &["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "commit", "--message", "Edit"]);
}

async fn call(pull: &Pull, permissions: Permissions, method: Method, path: &str, body: Value) -> (u16, Value) {
    let url = format!("{}/api/v3/repos/octo/shop/{path}", pull.repository().github().url());
    let client = reqwest::Client::builder().no_proxy().user_agent("test").build().unwrap();
    let request = client.request(method, url).bearer_auth(pull.repository().job_token(permissions)).json(&body);
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

#[tokio::test]
async fn one_bad_anchor_refuses_the_whole_review() {
    let pull = pull_request(Visibility::Public, false);
    let review = |second: Value| {
        let comments = json!([{"path": "a.txt", "line": 2, "body": "good"}, second]);
        let review = json!({"event": "COMMENT", "body": "text", "comments": comments});
        call(&pull, Permissions::COMMENT, Method::POST, "pulls/1/reviews", review)
    };
    for bad in [
        json!({"path": "a.txt", "line": 15, "body": "outside every hunk"}),
        json!({"path": "a.txt", "start_line": 2, "line": 29, "body": "across hunks"}),
        json!({"path": "a.txt", "start_line": 2, "line": 2, "body": "an empty range"}),
        json!({"path": "b.txt", "line": 2, "body": "outside the diff"}),
        json!({"path": "a.txt", "line": 2, "body": "x".repeat(262_145)}),
    ] {
        assert_eq!(review(bad).await.0, 422);
    }
    assert!(pull.reviews().is_empty() && pull.review_comments().is_empty());
    assert_eq!(review(json!({"path": "a.txt", "line": 29, "side": "LEFT", "body": "good"})).await.0, 200);
    assert_eq!(pull.review_comments().len(), 2);
}

#[tokio::test]
async fn a_comment_needs_permission_and_has_a_size_limit() {
    let pull = pull_request(Visibility::Private, false);
    let post =
        |permissions, body: String| call(&pull, permissions, Method::POST, "issues/1/comments", json!({"body": body}));
    assert_eq!(post(Permissions::AGENT, "text".into()).await.0, 403);
    assert_eq!(post(Permissions::COMMENT, "界".repeat(87_382)).await.0, 422);
    assert_eq!(post(Permissions::COMMENT, "界".repeat(87_381)).await.0, 201);
    assert_eq!(call(&pull, Permissions::AGENT, Method::GET, "pulls/1/files", json!({})).await.0, 403);
    assert_eq!(call(&pull, Permissions::AGENT, Method::GET, "pulls/1", json!({})).await.0, 200);
}

#[tokio::test]
async fn an_old_name_leads_to_the_renamed_repository() {
    let pull = pull_request(Visibility::Public, false);
    pull.repository().rename("store");
    let (status, found) = call(&pull, Permissions::AGENT, Method::GET, "pulls/1", json!({})).await;
    assert_eq!((status, &found["base"]["repo"]["full_name"]), (200, &json!("octo/store")));
}

#[test]
fn a_private_repository_is_fetched_only_with_its_own_token() {
    let pull = pull_request(Visibility::Private, true);
    let repository = pull.repository();
    let other = repository.github().create_repository("octo/other", Visibility::Private);
    let fetch = |token: &str| {
        let clone = TempDir::new().unwrap();
        let url = repository.clone_url().replace("://", &format!("://x-access-token:{token}@"));
        git::run(clone.path(), &["init", "--quiet", "--bare"]);
        git::run(clone.path(), &["remote", "add", "origin", &url]);
        git::try_run(clone.path(), &["fetch", "--filter=blob:none", "origin", &pull.head_sha()])?;
        git::try_run(clone.path(), &["rev-list", "--objects", "--missing=print", "FETCH_HEAD"])
    };
    assert!(fetch("wrong").is_err());
    assert!(fetch(&other.job_token(Permissions::AGENT)).is_err());
    assert!(fetch(&repository.job_token(Permissions::COMMENT)).is_err());
    let objects = fetch(&repository.job_token(Permissions::AGENT)).unwrap();
    assert!(objects.contains(&pull.head_sha()));
    assert_eq!(objects.matches('?').count(), 2, "the filter leaves both blobs out");
}
