//! A blocking client for the service's JSON API, and a service with the stand-ins around it.

mod world;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub use self::world::{Gate, Project, World};
use crate::github::{Permissions, Repository};
use crate::wait;

pub const EXCHANGE: &str = "/v1/github/oidc/exchange";

#[derive(Clone)]
pub struct Api {
    urls: Vec<String>,
    sent: Arc<AtomicUsize>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

/// A capability or an API key, and the agent to use it on.
#[derive(Debug, Clone)]
pub struct Access {
    pub credential: String,
    pub agent_id: String,
}

#[derive(Debug, Clone)]
pub struct Run {
    pub id: String,
    pub session_id: String,
    pub access: Access,
    pub request: Value,
}

/// A start request with a new idempotency key and a new job token.
pub fn start_request(repository: &Repository, review: Value) -> Value {
    json!({
        "idempotency_key": uuid::Uuid::new_v4(),
        "github_token": repository.job_token(Permissions::AGENT),
        "github_server_url": repository.github().url(),
        "review": review,
    })
}

/// A start request for commits that do not exist, for tests in which no worker fetches them.
pub fn any_request(repository: &Repository) -> Value {
    let (base, head) = ("a".repeat(40), "b".repeat(40));
    let review = json!({"repository": repository.full_name(), "pull_number": 1, "base_sha": base, "head_sha": head});
    start_request(repository, review)
}

impl Api {
    pub fn new(url: &str) -> Self {
        Self::balanced([url])
    }

    /// Sends each request to the next replica, as a load balancer without health checks would.
    pub fn balanced<'a>(urls: impl IntoIterator<Item = &'a str>) -> Self {
        Self { urls: urls.into_iter().map(Into::into).collect(), sent: Arc::default() }
    }

    /// `None` if nothing answers. A body that is not JSON comes as a string.
    pub fn try_send(&self, method: Method, path: &str, headers: &[(&str, &str)], body: Vec<u8>) -> Option<Reply> {
        static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
        static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
            reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0).build().unwrap()
        });
        let url = &self.urls[self.sent.fetch_add(1, Ordering::Relaxed) % self.urls.len()];
        let request = CLIENT.request(method, format!("{url}{path}")).body(body);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        RUNTIME.block_on(async {
            let response = request.send().await.ok()?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let text = response.text().await.ok()?;
            Some(Reply { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) })
        })
    }

    pub fn try_call(&self, path: &str, credential: Option<&str>, body: Option<&Value>) -> Option<Reply> {
        let bearer = credential.map(|credential| format!("Bearer {credential}"));
        let headers: Vec<_> = bearer.iter().map(|bearer| ("authorization", bearer.as_str())).collect();
        match body {
            Some(Value::Null) => self.try_send(Method::POST, path, &headers, Vec::new()),
            Some(body) => self.try_send(Method::POST, path, &headers, body.to_string().into()),
            None => self.try_send(Method::GET, path, &headers, Vec::new()),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str, credential: Option<&str>) -> Reply {
        self.try_call(path, credential, None).expect("the service answers")
    }

    /// Null is sent as no body.
    #[track_caller]
    pub fn post(&self, path: &str, credential: Option<&str>, body: &Value) -> Reply {
        self.try_call(path, credential, Some(body)).expect("the service answers")
    }

    #[track_caller]
    pub fn exchange(&self, oidc_token: &str, api_key: Option<&str>) -> Reply {
        self.post(EXCHANGE, api_key, &json!({"token": oidc_token}))
    }

    #[track_caller]
    pub fn access(&self, repository: &Repository) -> Access {
        self.exchange(&repository.oidc_token(), None).access()
    }

    #[track_caller]
    pub fn start(&self, access: &Access, request: &Value) -> Reply {
        self.post(&access.runs_path(), Some(&access.credential), request)
    }

    /// A start that must be accepted.
    #[track_caller]
    pub fn run(&self, access: &Access, request: &Value) -> Run {
        self.start(access, request).run(access, request)
    }

    #[track_caller]
    pub fn poll(&self, run: &Run, query: &str) -> Reply {
        self.get(&run.poll_path(query), Some(&run.access.credential))
    }

    #[track_caller]
    pub fn cancel(&self, run: &Run, body: &Value) -> Reply {
        self.post(&format!("{}/{}/cancel", run.access.runs_path(), run.id), Some(&run.access.credential), body)
    }

    /// Follows a run as the Action does, through outages and lost tokens. Gives its last page, with every event.
    #[track_caller]
    pub fn finish(&self, run: &Run) -> Value {
        let (credential, mut events) = (Some(run.access.credential.as_str()), Vec::new());
        wait::until("a run to end", || {
            let reply = self.try_call(&run.poll_path(&format!("after_seq={}&wait=20", events.len())), credential, None);
            let mut page = reply.filter(|reply| reply.status != 503)?.ok();
            events.append(page["events"].as_array_mut().unwrap());
            if page["token_required"] == true {
                self.try_call(&run.access.runs_path(), credential, Some(&run.request));
            }
            page["events"] = events.clone().into();
            (page["terminal"] == true).then_some(page)
        })
    }
}

impl Access {
    pub fn runs_path(&self) -> String {
        format!("/v1/agents/{}/runs", self.agent_id)
    }

    pub fn with_key(&self, api_key: &str) -> Self {
        Self { credential: api_key.to_owned(), ..self.clone() }
    }
}

impl Run {
    pub fn poll_path(&self, query: &str) -> String {
        format!("/v1/github/runs/{}?{query}", self.id)
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    /// Checks that this is the given error, and gives its message.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str) -> &str {
        assert_eq!((self.status, self.body["code"].as_str()), (status, Some(code)), "{}", self.body);
        self.text("error")
    }

    #[track_caller]
    pub fn text(&self, field: &str) -> &str {
        self.body[field].as_str().unwrap_or_else(|| panic!("no {field} in {} {}", self.status, self.body))
    }

    pub fn retry_after(&self) -> Option<u64> {
        self.headers.get("retry-after")?.to_str().ok()?.parse().ok()
    }

    /// Of an exchange.
    #[track_caller]
    pub fn access(&self) -> Access {
        Access { credential: self.text("token").into(), agent_id: self.text("agent_id").into() }
    }

    /// Of a start.
    #[track_caller]
    pub fn run(&self, access: &Access, request: &Value) -> Run {
        assert_eq!(self.status, 202, "{}", self.body);
        let (id, session_id) = (self.text("run_id").into(), self.text("session_id").into());
        Run { id, session_id, access: access.clone(), request: request.clone() }
    }
}
