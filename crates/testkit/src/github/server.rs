//! Listens on two loopback ports and sends each request to the part of GitHub that it is for.

use std::thread::JoinHandle;

use axum::Router;
use axum::response::Response;
use axum::serve::ListenerExt;
use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::http::{Request, not_found, parse_form, token_of};
use super::{Shared, git, oauth, oidc, rest};

pub(super) struct Listener(std::net::TcpListener);

pub(super) struct Server {
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Site {
    Web,
    Api,
}

impl Listener {
    pub fn bind() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("bind a loopback port");
        listener.set_nonblocking(true).expect("make the listener non-blocking");
        Self(listener)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().expect("a bound address"))
    }

    async fn serve(self, site: Site, shared: Shared) {
        let listener = tokio::net::TcpListener::from_std(self.0).expect("register the listener");
        let router = Router::new().fallback(move |request| receive(site, shared, request));
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, router).await.expect("serve the local GitHub");
    }
}

impl Server {
    pub fn start(web: Listener, api: Listener, shared: Shared) -> Self {
        let stop = CancellationToken::new();
        let stopped = stop.clone();
        let thread = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("start a runtime");
            runtime.spawn(web.serve(Site::Web, shared.clone()));
            runtime.spawn(api.serve(Site::Api, shared));
            runtime.block_on(stopped.cancelled());
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.cancel();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

async fn receive(site: Site, shared: Shared, request: axum::extract::Request) -> Response {
    let (parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let (site, path) = match parts.uri.path().strip_prefix("/api/v3").filter(|_| site == Site::Web) {
        Some(path) => (Site::Api, path),
        None => (site, parts.uri.path()),
    };
    let request = Request {
        method: parts.method.to_string(),
        path: path.replace("%5B", "[").replace("%5D", "]"),
        query: parse_form(parts.uri.query().unwrap_or_default()),
        token: token_of(&parts.headers),
        body: if path.ends_with("-pack") { String::new() } else { String::from_utf8_lossy(&body).into_owned() },
        headers: parts.headers,
    };
    let fault = {
        let mut world = shared.world();
        world.requests.push(request.clone());
        world.faults.take(&request)
    };
    let handler = route(site, &shared, &request, body);
    match fault {
        Some((fault, cleared)) => fault.apply(cleared, handler).await,
        None => handler.await,
    }
}

async fn route(site: Site, shared: &Shared, request: &Request, body: Bytes) -> Response {
    let answer = match (site, request.segments().as_slice()) {
        (Site::Api, _) | (Site::Web, ["api", "graphql"]) => rest::handle(&mut shared.world(), request),
        (Site::Web, ["_services", "token", rest @ ..]) => oidc::handle(&shared.world(), request, rest),
        (Site::Web, ["login", "oauth", step]) => oauth::handle(&mut shared.world(), request, step),
        (Site::Web, [owner, name, rest @ ..]) => git::handle(shared, request, (owner, name), rest, body).await,
        _ => Err(not_found()),
    };
    answer.unwrap_or_else(|refusal| *refusal)
}
