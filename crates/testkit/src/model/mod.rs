//! A model endpoint on loopback that speaks all three protocols, refuses what real providers refuse,
//! and otherwise answers as a closure tells it to.

mod call;
mod render;
mod reply;
mod rules;

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use call::{Message, ModelCall, Protocol, Role, ToolUse};
pub use reply::ModelReply;

pub struct ScriptedModel {
    port: u16,
    shared: Arc<Shared>,
    _stop: DropGuard,
}

struct Shared {
    script: Box<dyn Fn(&ModelCall) -> ModelReply + Send + Sync>,
    calls: Mutex<Vec<Arc<ModelCall>>>,
    called: Condvar,
    refusals: Mutex<Vec<String>>,
    in_flight: AtomicUsize,
}

impl ScriptedModel {
    pub const KEY: &str = "sk-scripted-5f0c1e7a9b";
    pub const NAME: &str = "scripted";

    /// The script may block: each call has its own thread.
    pub fn start(script: impl Fn(&ModelCall) -> ModelReply + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            script: Box::new(script),
            calls: Mutex::default(),
            called: Condvar::new(),
            refusals: Mutex::default(),
            in_flight: AtomicUsize::new(0),
        });
        let router = axum::Router::new()
            .fallback(axum::routing::post(answer))
            .layer(DefaultBodyLimit::max(32 << 20))
            .with_state(shared.clone());
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let stop = CancellationToken::new();
        let stopped = stop.clone();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
                stopped.run_until_cancelled(axum::serve(listener, router).into_future()).await
            });
            runtime.shutdown_background();
        });
        Self { port, shared, _stop: stop.drop_guard() }
    }

    /// Finds nothing.
    pub fn clean() -> Self {
        Self::start(|_| ModelReply::review(json!([])))
    }

    /// Reports one finding and, as the judge, confirms it.
    pub fn finding(finding: Value) -> Self {
        Self::start(
            move |call| if call.is_judge() { ModelReply::confirm() } else { ModelReply::review(json!([finding])) },
        )
    }

    /// Gives the replies in turn, and then the last one for ever.
    pub fn sequence(replies: impl IntoIterator<Item = ModelReply>) -> Self {
        let replies: Vec<_> = replies.into_iter().collect();
        Self::start(move |call| replies[call.index.min(replies.len() - 1)].clone())
    }

    pub fn base_url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.port)
    }

    pub fn env(&self) -> Vec<(&'static str, String)> {
        vec![("LLM_BASE_URL", self.base_url()), ("LLM_MODEL", Self::NAME.into()), ("LLM_API_KEY", Self::KEY.into())]
    }

    pub fn calls(&self) -> Vec<ModelCall> {
        self.shared.calls.lock().unwrap().iter().map(|call| ModelCall::clone(call)).collect()
    }

    pub fn count(&self) -> usize {
        self.shared.calls.lock().unwrap().len()
    }

    /// Blocks until that many calls have arrived.
    pub fn wait_for_calls(&self, count: usize) {
        let calls = self.shared.calls.lock().unwrap();
        let waited =
            self.shared.called.wait_timeout_while(calls, Duration::from_secs(180), |calls| calls.len() < count);
        let arrived = waited.unwrap().0.len();
        assert!(arrived >= count, "the model got {arrived} of {count} calls; it refused {:?}", self.refusals());
    }

    /// Requests that are not fully answered and whose client is still connected.
    pub fn in_flight(&self) -> usize {
        self.shared.in_flight.load(Ordering::SeqCst)
    }

    /// Why requests were refused before they reached the script.
    pub fn refusals(&self) -> Vec<String> {
        self.shared.refusals.lock().unwrap().clone()
    }
}

struct InFlight(Arc<Shared>);

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Ordering::SeqCst);
    }
}

async fn answer(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, raw: String) -> Response {
    let protocol = match uri.path() {
        "/v1/chat/completions" => Protocol::Chat,
        "/v1/responses" => Protocol::Responses,
        "/v1/messages" => Protocol::Messages,
        path => return refuse(&shared, 404, format!("no route for {path}")),
    };
    let mut call = match ModelCall::parse(protocol, headers, raw).and_then(|call| rules::check(&call).map(|()| call)) {
        Ok(call) => call,
        Err(reason) => return refuse(&shared, 400, reason),
    };
    shared.in_flight.fetch_add(1, Ordering::SeqCst);
    let in_flight = InFlight(shared.clone());
    let call = {
        let mut calls = shared.calls.lock().unwrap();
        call.index = calls.len();
        let call = Arc::new(call);
        calls.push(call.clone());
        call
    };
    shared.called.notify_all();
    let (script_call, script_owner) = (call.clone(), shared.clone());
    let script = move || std::panic::catch_unwind(AssertUnwindSafe(|| (script_owner.script)(&script_call)));
    let Ok(Ok(reply)) = tokio::task::spawn_blocking(script).await else {
        return refuse(&shared, 400, "the test's script panicked".into());
    };
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    render::response(&call, reply, in_flight)
}

fn refuse(shared: &Shared, status: u16, reason: String) -> Response {
    let response = render::json_response(status, &reply::error_body(&reason));
    shared.refusals.lock().unwrap().push(reason);
    response
}
