//! Makes the egress proxy's outward connections, to addresses that it has judged.

use std::net::{IpAddr, SocketAddr};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, lookup_host};
use url::{Host, Url};

use super::Variables;
use super::proxy::read_head;
use crate::Egress;
use crate::egress::Permission;

pub struct Routes {
    pub egress: Egress,
    /// One that cannot be used refuses connections rather than the start, as most reviews make none.
    upstream: Result<Option<Upstream>, Refusal>,
}

/// The operator's `HTTPS_PROXY`. Its address and password stay outside the sandbox.
struct Upstream {
    address: String,
    authorization: String,
    exempt: Vec<String>,
}

/// Why a connection was not made. The text ends a sentence that begins with the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("is not among the hosts that set-up may reach")]
    NotListed,
    #[error("is not at a public address")]
    NotPublic,
    #[error("could not be found")]
    Unknown,
    #[error("could not be reached")]
    Unreachable,
    #[error("could not be reached, as HTTPS_PROXY is not of the form http://[user:password@]host:port")]
    BadUpstream,
}

impl Routes {
    pub fn new(egress: Egress, variables: Variables) -> Self {
        let either = |name: &str| variables(name).or_else(|| variables(&name.to_lowercase()));
        let upstream = either("HTTPS_PROXY").map(|address| {
            Upstream::parse(&address, &either("NO_PROXY").unwrap_or_default()).ok_or(Refusal::BadUpstream)
        });
        Self { egress, upstream: upstream.transpose() }
    }

    pub async fn connect(&self, host: &Host, port: u16) -> Result<BufReader<TcpStream>, Refusal> {
        let permission = self.egress.permission(host, port).ok_or(Refusal::NotListed)?;
        let upstream =
            self.upstream.as_ref().map_err(|refusal| *refusal)?.as_ref().filter(|upstream| !upstream.exempts(host));
        let target = format!("{host}:{port}");
        let found = lookup_host(&target).await.map(Vec::from_iter).unwrap_or_default();
        if !found.iter().all(|address| admits(permission, address.ip())) {
            return Err(Refusal::NotPublic);
        }
        match upstream {
            // The operator vouches for the name, and behind a proxy there may be no name service to ask.
            Some(upstream) if permission != Permission::Public => upstream.tunnel(&target).await,
            _ if found.is_empty() => Err(Refusal::Unknown),
            // By address, since the upstream's own look-up could answer differently.
            Some(upstream) => {
                let address = found.iter().find(|address| address.is_ipv4()).unwrap_or(&found[0]);
                upstream.tunnel(&address.to_string()).await
            }
            None => open(&found[..] as &[SocketAddr]).await,
        }
    }
}

fn admits(permission: Permission, address: IpAddr) -> bool {
    match (permission, address.to_canonical()) {
        // No mirror is link-local, and a cloud's metadata service is.
        (Permission::Named, IpAddr::V4(address)) => !address.is_link_local(),
        (Permission::Named, IpAddr::V6(address)) => !address.is_unicast_link_local(),
        // Gateways that stand in for public registries answer from the ranges that no real network uses.
        (_, IpAddr::V4(address)) if address.is_documentation() => true,
        (_, address) => plori_net::is_public(address),
    }
}

async fn open(address: impl tokio::net::ToSocketAddrs) -> Result<BufReader<TcpStream>, Refusal> {
    let stream = TcpStream::connect(address).await.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
    stream.map(BufReader::new).map_err(|_| Refusal::Unreachable)
}

impl Upstream {
    fn parse(address: &str, exempt: &str) -> Option<Self> {
        let address = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
        let url = Url::parse(&address).ok().filter(|url| url.scheme() == "http")?;
        let authorization = match (url.username(), url.password().unwrap_or_default()) {
            ("", "") => String::new(),
            (user, password) => {
                // Of form encoding only the percent escapes apply here.
                let escaped = format!("={user}:{password}").replace('+', "%2B").replace('&', "%26");
                let (_, pair) = url::form_urlencoded::parse(escaped.as_bytes()).next()?;
                format!("Proxy-Authorization: Basic {}\r\n", STANDARD.encode(pair.as_bytes()))
            }
        };
        let exempt = exempt.split(',').map(|entry| entry.trim().trim_start_matches("*.").trim_start_matches('.'));
        let exempt = exempt.chain(["localhost", "127.0.0.1"]).map(str::to_lowercase).collect();
        Some(Self { address: format!("{}:{}", url.host()?, url.port_or_known_default()?), authorization, exempt })
    }

    fn exempts(&self, host: &Host) -> bool {
        let dotted = format!(".{host}");
        self.exempt.iter().any(|entry| entry == "*" || dotted.ends_with(&format!(".{entry}")))
    }

    async fn tunnel(&self, target: &str) -> Result<BufReader<TcpStream>, Refusal> {
        let mut stream = open(&self.address).await?;
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", self.authorization);
        stream.write_all(request.as_bytes()).await.map_err(|_| Refusal::Unreachable)?;
        let head = read_head(&mut stream).await.map_err(|_| Refusal::Unreachable)?;
        if head.split_whitespace().nth(1) == Some("200") { Ok(stream) } else { Err(Refusal::Unreachable) }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;

    #[test]
    fn only_a_named_host_may_be_internal_and_none_may_be_link_local() {
        for (address, unnamed, named) in [
            ("140.82.112.3", true, true),
            ("2606:4700::1111", true, true),
            ("192.0.2.1", true, true),
            ("127.0.0.1", false, true),
            ("10.1.2.3", false, true),
            ("::ffff:192.168.0.1", false, true),
            ("fd00::1", false, true),
            ("169.254.0.1", false, false),
            ("::ffff:169.254.0.1", false, false),
            ("fe80::1", false, false),
        ] {
            let verdicts = [Permission::Public, Permission::Domain, Permission::Named]
                .map(|permission| admits(permission, address.parse().unwrap()));
            assert_eq!(verdicts, [unnamed, unnamed, named], "{address}");
        }
    }

    #[tokio::test]
    async fn tunnels_through_the_operators_proxy_with_its_password() {
        let upstream = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("http://me:p%40ss+1@{}", upstream.local_addr().unwrap());
        let variables = |name: &str| (name == "https_proxy").then(|| address.clone());
        let routes = Routes::new("127.0.0.2:8443".parse().unwrap(), &variables);
        let serve = async {
            let mut stream = BufReader::new(upstream.accept().await.unwrap().0);
            let head = read_head(&mut stream).await.unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\nhello").await.unwrap();
            head
        };
        let host = Host::parse("127.0.0.2").unwrap();
        let (head, stream) = tokio::join!(serve, routes.connect(&host, 8443));
        let mut received = String::new();
        stream.unwrap().read_to_string(&mut received).await.unwrap();
        assert_eq!(received, "hello");
        assert!(head.starts_with("CONNECT 127.0.0.2:8443 HTTP/1.1\r\n"), "{head}");
        assert!(head.contains(&format!("Proxy-Authorization: Basic {}\r\n", STANDARD.encode("me:p@ss+1"))), "{head}");
    }

    /// The upstream is the test's own listener, so a connection would show even if the guard were missing.
    #[tokio::test]
    async fn an_unnamed_private_address_is_refused_before_any_connection() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let upstream = Some(Upstream { address, authorization: String::new(), exempt: Vec::new() });
        let routes = Routes { egress: Egress::default(), upstream: Ok(upstream) };
        for host in ["localhost", "127.0.0.1", "0x7f.1", "[::1]"] {
            let host = Host::parse(host).unwrap();
            let attempt = tokio::time::timeout(std::time::Duration::from_secs(30), routes.connect(&host, 443));
            assert_eq!(attempt.await.unwrap().unwrap_err(), Refusal::NotPublic, "{host}");
        }
        assert!(listener.accept().is_err());
    }

    #[test]
    fn no_proxy_exempts_whole_labels() {
        let upstream = Upstream::parse("proxy.example:3128", "corp.example, .lab.example").unwrap();
        for (host, exempt) in [("corp.example", true), ("a.lab.example", true), ("notcorp.example", false)] {
            assert_eq!(upstream.exempts(&Host::parse(host).unwrap()), exempt, "{host}");
        }
    }
}
