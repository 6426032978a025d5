//! The process's connection pools.

use std::sync::LazyLock;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, Client, ClientBuilder, redirect};
use url::{Host, Url};

use crate::{Error, resolve_public};

/// Where a request may go: `Anywhere` for addresses that the operator chose, `PublicOnly` for a tenant's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Anywhere,
    PublicOnly,
}

type Pool = LazyLock<Result<Client, Error>>;

/// Plain HTTP on this machine needs no proxy, and no time spent on reading certificates.
static LOOPBACK: Pool = Pool::new(|| build(builder().no_proxy().tls_certs_only([])));
static ANYWHERE: Pool = Pool::new(|| build(builder().tls_certs_merge(private_authorities()?)));
static PUBLIC_ONLY: Pool =
    Pool::new(|| build(builder().tls_certs_merge(private_authorities()?).dns_resolver(PublicResolver::new())));

/// The shared client to request `url` with. It follows redirects only within the origin, so a key goes nowhere else.
pub async fn client(reach: Reach, url: &Url) -> Result<Client, Error> {
    let pool = match reach {
        Reach::Anywhere if url.scheme() == "http" && is_loopback(url) => &LOOPBACK,
        Reach::Anywhere => &ANYWHERE,
        Reach::PublicOnly => {
            // The resolver judges again as it connects, but it never sees a literal, or a host behind a proxy.
            resolve_public(url.host_str().unwrap_or_default(), 0).await?;
            &PUBLIC_ONLY
        }
    };
    Result::clone(pool)
}

/// The root cause of a failed request, without its URL.
pub fn describe(error: &reqwest::Error) -> String {
    let Some(mut cause) = std::error::Error::source(error) else {
        return "the request failed".into();
    };
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    cause.to_string()
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn builder() -> ClientBuilder {
    let within_origin = redirect::Policy::custom(|attempt| {
        let visited = attempt.previous();
        if visited.len() <= 5 && visited.iter().all(|url| url.origin() == attempt.url().origin()) {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    Client::builder()
        .user_agent(concat!("plori/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(8))
        .redirect(within_origin)
}

fn build(builder: ClientBuilder) -> Result<Client, Error> {
    builder.build().map_err(|error| Error::Tls(describe(&error)))
}

fn private_authorities() -> Result<Vec<Certificate>, Error> {
    let Some(path) = std::env::var_os("PLORI_CA_FILE").filter(|path| !path.is_empty()) else {
        return Ok(Vec::new());
    };
    let pem = std::fs::read(path).map_err(|error| Error::Tls(format!("cannot read PLORI_CA_FILE: {error}")))?;
    Certificate::from_pem_bundle(&pem)
        .ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| Error::Tls("PLORI_CA_FILE holds no PEM certificate".into()))
}

struct PublicResolver {
    /// The operator's proxies, which are usually on a private network.
    proxies: Vec<String>,
}

impl PublicResolver {
    fn new() -> Self {
        let proxies = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]
            .into_iter()
            .filter_map(|name| std::env::var(name).ok())
            .filter_map(|proxy| Url::parse(&format!("http://{}", proxy.rsplit("://").next()?)).ok())
            .filter_map(|url| url.host_str().map(str::to_owned));
        Self { proxies: proxies.collect() }
    }
}

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let is_proxy = self.proxies.iter().any(|proxy| proxy.eq_ignore_ascii_case(name.as_str()));
        Box::pin(async move {
            let addresses = if is_proxy {
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect()
            } else {
                resolve_public(name.as_str(), 0).await?
            };
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use axum::response::Redirect;
    use axum::routing::get;

    use super::*;

    async fn serve(router: axum::Router) -> u16 {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async { axum::serve(listener, router).await });
        port
    }

    #[tokio::test]
    async fn a_tenants_address_is_judged_before_the_request_and_again_on_connecting() {
        let port = serve(axum::Router::new().route("/", get("secret"))).await;
        for host in ["127.0.0.1", "2130706433", "0x7f.1", "localhost"] {
            let url = Url::parse(&format!("http://{host}:{port}/")).unwrap();
            assert!(matches!(client(Reach::PublicOnly, &url).await, Err(Error::NotPublic { .. })), "{host}");
        }
        let guarded = PUBLIC_ONLY.clone().unwrap();
        let error = guarded.get(format!("http://localhost:{port}/")).send().await.unwrap_err();
        assert_eq!(describe(&error), "localhost is not a public address");
    }

    #[tokio::test]
    async fn redirects_are_followed_only_within_the_origin() {
        let other = serve(axum::Router::new().route("/", get("other"))).await;
        let router = axum::Router::new()
            .route("/away", get(Redirect::temporary(&format!("http://127.0.0.1:{other}/"))))
            .route("/moved", get(Redirect::temporary("/here")))
            .route("/here", get("here"));
        let origin = Url::parse(&format!("http://127.0.0.1:{}", serve(router).await)).unwrap();
        let client = client(Reach::Anywhere, &origin).await.unwrap();
        for (path, status) in [("moved", 200), ("away", 307)] {
            assert_eq!(client.get(origin.join(path).unwrap()).send().await.unwrap().status(), status);
        }
    }
}
