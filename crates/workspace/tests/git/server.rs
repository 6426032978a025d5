//! `git http-backend` on loopback, set up in the ways that real servers differ.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use futures::StreamExt;
use tokio::sync::watch;

pub const TOKEN: &str = "ghs_job_token";
/// `x-access-token:` and the token.
const AUTHORIZATION: &str = "Basic eC1hY2Nlc3MtdG9rZW46Z2hzX2pvYl90b2tlbg==";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// Like GitHub.
    Modern,
    /// Git's defaults: protocol version 2, and no filters.
    Unfiltered,
    /// A front end that drops the `Git-Protocol` header, so no filters and no fetch by id.
    Original,
}

pub const KINDS: [Kind; 3] = [Kind::Modern, Kind::Unfiltered, Kind::Original];

#[derive(Clone)]
pub enum Fault {
    Status(u16),
    Redirect(String),
    Silence,
    /// Half of the answer, and then the end or silence.
    Half {
        then_hang: bool,
    },
}

pub struct GitServer {
    port: u16,
    shared: Arc<Shared>,
}

struct Shared {
    repository: PathBuf,
    kind: Kind,
    requests: Mutex<Vec<Request>>,
    fault: Mutex<Option<(Method, usize, Fault)>>,
    withheld: watch::Sender<Option<String>>,
}

#[derive(Clone)]
pub struct Request {
    pub is_signed: bool,
    pub body: String,
}

impl GitServer {
    /// It runs on the test's runtime.
    pub fn start(repository: &Path, kind: Kind) -> Self {
        let (requests, fault, withheld) = Default::default();
        let shared = Shared { repository: repository.into(), kind, requests, fault, withheld };
        let shared = Arc::new(shared);
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let routes = axum::Router::new().fallback(answer).with_state(shared.clone());
        tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).into_future());
        Self { port, shared }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/.git", self.port)
    }

    /// The requests since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }

    /// Requests that name this object wait until another call lets them go.
    pub fn withhold(&self, object: Option<String>) {
        self.shared.withheld.send_replace(object);
    }

    pub fn fail(&self, method: Method, times: usize, fault: Fault) {
        *self.shared.fault.lock().unwrap() = Some((method, times, fault));
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let is_signed = !header("authorization").is_empty();
    shared.requests.lock().unwrap().push(Request { is_signed, body: String::from_utf8_lossy(&body).into_owned() });
    let reply = Response::builder();
    if header("authorization") != AUTHORIZATION {
        return reply.status(401).header("www-authenticate", "Basic realm=\"test\"").body(Body::empty()).unwrap();
    }
    let is_free =
        |object: &Option<String>| object.as_ref().is_none_or(|id| !String::from_utf8_lossy(&body).contains(id));
    shared.withheld.subscribe().wait_for(is_free).await.map(drop).unwrap();
    let fault = match &mut *shared.fault.lock().unwrap() {
        Some((failing, times @ 1.., fault)) if *failing == method => {
            *times -= 1;
            Some(fault.clone())
        }
        _ => None,
    };
    let mut backend = Command::new("git");
    backend
        .args(["-c", &format!("uploadpack.allowFilter={}", shared.kind == Kind::Modern), "http-backend"])
        .env("GIT_PROJECT_ROOT", &shared.repository)
        .envs([("GIT_HTTP_EXPORT_ALL", "1"), ("REQUEST_METHOD", method.as_str()), ("PATH_INFO", uri.path())])
        .envs([("QUERY_STRING", uri.query().unwrap_or_default()), ("CONTENT_TYPE", header("content-type"))])
        .env("HTTP_CONTENT_ENCODING", header("content-encoding"))
        .env("HTTP_GIT_PROTOCOL", if shared.kind == Kind::Original { "" } else { header("git-protocol") });
    let output = tokio::task::spawn_blocking(move || {
        let mut child = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(&body);
        child.wait_with_output().unwrap().stdout
    });
    let mut head = Bytes::from(output.await.unwrap());
    let content = head.split_off(head.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    let lines = str::from_utf8(&head).unwrap().lines().filter_map(|line| line.split_once(": "));
    let reply = lines.fold(reply, |reply, (name, value)| reply.header(name, value));
    let half = content.slice(..content.len() / 2);
    match fault {
        None => reply.body(content.into()),
        Some(Fault::Status(status)) => reply.status(status).body(Body::empty()),
        Some(Fault::Redirect(url)) => {
            reply.status(301).header("location", format!("{url}/info/refs?service=git-upload-pack")).body(Body::empty())
        }
        Some(Fault::Silence) => std::future::pending().await,
        Some(Fault::Half { then_hang: false }) => reply.body(half.into()),
        Some(Fault::Half { then_hang: true }) => {
            let start = futures::stream::iter([Ok::<_, std::io::Error>(half)]);
            reply.body(Body::from_stream(start.chain(futures::stream::pending())))
        }
    }
    .unwrap()
}
