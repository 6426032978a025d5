//! One person's HTTP client: it keeps cookies, and follows a redirect only when told to.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use tokio::runtime::Runtime;
use url::Url;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    let client = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    client.read_timeout(std::time::Duration::from_secs(120)).tls_certs_only([]).build().unwrap()
});

#[derive(Clone)]
pub struct Visitor {
    origin: Url,
    pub cookies: RefCell<BTreeMap<String, String>>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

/// Server-sent events, read as they come.
pub struct Stream {
    response: reqwest::Response,
    seen: Vec<u8>,
}

impl Visitor {
    pub fn new(origin: &str) -> Self {
        Self { origin: origin.parse().unwrap(), cookies: RefCell::default() }
    }

    pub fn request(&self, method: &str, address: &str) -> RequestBuilder {
        let cookies: Vec<_> = self.cookies.borrow().iter().map(|(name, value)| format!("{name}={value}")).collect();
        CLIENT.request(method.parse().unwrap(), self.origin.join(address).unwrap()).header("cookie", cookies.join("; "))
    }

    pub fn send(&self, request: RequestBuilder) -> Reply {
        let reply = RUNTIME.block_on(async {
            let response = request.send().await.unwrap();
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let endless = headers.get("content-type").is_some_and(|kind| kind == "text/event-stream");
            Reply { status, headers, body: if endless { String::new() } else { response.text().await.unwrap() } }
        });
        for cookie in reply.headers.get_all("set-cookie") {
            let (name, value) = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.borrow_mut().insert(name.to_owned(), value.to_owned());
        }
        self.cookies.borrow_mut().retain(|_, value| !value.is_empty());
        reply
    }

    pub fn get(&self, address: &str) -> Reply {
        self.send(self.request("GET", address))
    }

    pub fn post(&self, address: &str, form: &[(&str, &str)]) -> Reply {
        self.send(self.request("POST", address).header("sec-fetch-site", "same-origin").form(form))
    }

    /// Sends a form, and gives the page that it leads to.
    pub fn submit(&self, address: &str, form: &[(&str, &str)]) -> Reply {
        self.follow(self.post(address, form))
    }

    pub fn follow(&self, reply: Reply) -> Reply {
        if reply.headers.contains_key("location") { self.follow(self.get(reply.header("location"))) } else { reply }
    }

    /// An empty `bearer` and a null `body` are left out.
    pub fn api(&self, method: &str, address: &str, bearer: &str, body: Value) -> Reply {
        let request = self.request(method, address);
        let request = if bearer.is_empty() { request } else { request.bearer_auth(bearer) };
        self.send(if body.is_null() { request } else { request.json(&body) })
    }

    /// Does what a session page's script does.
    pub fn watch(&self, page: &Reply) -> Stream {
        let address = page.between("data-live=\"", "\"").replace("&#38;", "&");
        let request = self.request("GET", &address);
        Stream { response: RUNTIME.block_on(async { request.send().await.unwrap() }), seen: Vec::new() }
    }

    pub fn new_key(&self, name: &str, agent: &str) -> String {
        format!("plori_sk_{}", self.post("/keys", &[("name", name), ("agent", agent)]).between("plori_sk_", "<"))
    }
}

impl Stream {
    /// Gives all that has come so far.
    pub fn until(&mut self, text: &str) -> String {
        loop {
            let seen = String::from_utf8_lossy(&self.seen).into_owned();
            if seen.contains(text) {
                return seen;
            }
            // Keep-alive comments would otherwise let this wait for ever.
            assert!(seen.matches(":\n\n").count() < 8, "{text:?} never came in:\n{seen}");
            let chunk = RUNTIME.block_on(self.response.chunk()).unwrap();
            self.seen.extend(chunk.unwrap_or_else(|| panic!("the stream ended without {text:?}:\n{seen}")));
        }
    }
}

impl Reply {
    #[track_caller]
    pub fn is(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    #[track_caller]
    pub fn has(&self, text: &str) -> &Self {
        assert!(self.body.contains(text), "{text:?} is not in this {}:\n{}", self.status, self.body);
        self
    }

    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        assert!(!self.body.contains(text), "{text:?} is in this {}:\n{}", self.status, self.body);
        self
    }

    #[track_caller]
    pub fn between(&self, before: &str, after: &str) -> &str {
        self.has(before).body.split_once(before).unwrap().1.split(after).next().unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn text(&self, field: &str) -> String {
        self.json()[field].as_str().unwrap_or_else(|| panic!("no {field} in {self:?}")).to_owned()
    }
}
