//! The bare repositories, and Git's smart HTTP protocol over them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_util::io::ReaderStream;

use super::Shared;
use super::http::{Refusal, Request, not_found, with_header};
use super::world::{DEFAULT_BRANCH, Level, World};

fn command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("GIT_CONFIG_NOSYSTEM", "1");
    let settings = ["uploadpack.allowFilter=true", "uploadpack.allowAnySHA1InWant=true", "maintenance.auto=false"];
    command.args(settings.iter().flat_map(|setting| ["-c", setting]));
    command
}

pub(super) fn try_run(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = command(folder).args(arguments).output().expect("run git");
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

pub(super) fn run(folder: &Path, arguments: &[&str]) -> String {
    try_run(folder, arguments).unwrap_or_else(|error| panic!("git {arguments:?} failed: {error}"))
}

pub(super) fn create_if_missing(git_dir: &Path) {
    if std::fs::create_dir(git_dir).is_ok() {
        run(git_dir, &["init", "--quiet", "--bare", "--template=", "--initial-branch", DEFAULT_BRANCH]);
    }
}

/// Moves `refs` to a revision of the repository at `local`, and returns that commit.
pub(super) fn receive(git_dir: &Path, local: &Path, revision: &str, refs: &[String]) -> String {
    create_if_missing(git_dir);
    let commit = run(local, &["rev-parse", "--verify", &format!("{revision}^{{commit}}")]);
    let refspecs: Vec<String> = refs.iter().map(|name| format!("+{commit}:{name}")).collect();
    let local = std::path::absolute(local).expect("an absolute path");
    let mut arguments = vec!["fetch", "--quiet", "--no-tags", "--update-shallow", "--no-write-fetch-head"];
    arguments.push(local.to_str().expect("a UTF-8 path"));
    arguments.extend(refspecs.iter().map(String::as_str));
    run(git_dir, &arguments);
    commit
}

pub(super) async fn handle(
    shared: &Shared,
    request: &Request,
    (owner, name): (&str, &str),
    path: &[&str],
    body: Bytes,
) -> Result<Response, Refusal> {
    let service = match path {
        ["info", "refs"] => request.parameter("service"),
        [service @ ("git-upload-pack" | "git-receive-pack")] => service,
        _ => return Err(not_found()),
    };
    let git_dir = authorise(&shared.world(), request, owner, name.trim_end_matches(".git"))?;
    if service != "git-upload-pack" {
        return Err(Box::new((StatusCode::FORBIDDEN, "Write access to repository not granted.").into_response()));
    }
    create_if_missing(&git_dir);
    let mut backend = tokio::process::Command::from(command(&git_dir))
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", &git_dir)
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("PATH_INFO", format!("/{}", path.join("/")))
        .env("QUERY_STRING", "service=git-upload-pack")
        .env("REQUEST_METHOD", &request.method)
        .env("CONTENT_TYPE", request.header("content-type"))
        .env("HTTP_CONTENT_ENCODING", request.header("content-encoding"))
        .env("HTTP_GIT_PROTOCOL", request.header("git-protocol"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .expect("run git http-backend");
    let (mut input, output) = backend.stdin.take().zip(backend.stdout.take()).expect("piped streams");
    tokio::spawn(async move {
        let _ = input.write_all(&body).await;
        drop(input);
        backend.wait().await
    });
    Ok(cgi_response(BufReader::new(output)).await)
}

fn authorise(world: &World, request: &Request, owner: &str, name: &str) -> Result<PathBuf, Refusal> {
    let challenge = || {
        let response = (StatusCode::UNAUTHORIZED, "Invalid username or token.").into_response();
        Box::new(with_header(response, "www-authenticate", r#"Basic realm="GitHub""#))
    };
    let grant =
        request.token.as_ref().map(|token| world.tokens.get(token).copied().ok_or_else(challenge)).transpose()?;
    let readable = world.find_repository(owner, name).filter(|&(index, _)| {
        world.repositories[index].access(grant).is_some_and(|access| access.contents >= Level::Read)
    });
    match (readable, grant) {
        (Some((index, _)), _) => Ok(world.git_dir(index)),
        (None, None) => Err(challenge()),
        (None, Some(_)) => Err(Box::new((StatusCode::NOT_FOUND, "Repository not found.").into_response())),
    }
}

async fn cgi_response(mut output: BufReader<tokio::process::ChildStdout>) -> Response {
    let mut response = Response::builder();
    let mut line = String::new();
    while output.read_line(&mut line).await.is_ok() {
        response = match line.trim_end().split_once(": ") {
            Some(("Status", status)) => response.status(&status[..3]),
            Some((name, value)) => response.header(name, value),
            None => break,
        };
        line.clear();
    }
    response.body(Body::from_stream(ReaderStream::with_capacity(output, 1 << 16))).expect("valid CGI headers")
}
