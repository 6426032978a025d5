use std::net::{IpAddr, SocketAddr};

use axum::http::HeaderMap;
use ipnet::IpNet;

/// The nearest hop that is not a trusted proxy. Anything further left in `X-Forwarded-For` is that client's own word.
pub fn client_address(peer: IpAddr, headers: &HeaderMap, trusted_proxies: &[IpNet]) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter().rev();
    // Split as bytes: a client must not be able to spoil the whole line, and so pass for the proxy.
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',').map(parse_hop));
    let mut client = peer.to_canonical();
    while trusted_proxies.iter().any(|proxy| proxy.contains(&client)) {
        match hops.next().flatten() {
            Some(hop) => client = hop.to_canonical(),
            None => break,
        }
    }
    client
}

fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().ok().or_else(|| hop.parse::<SocketAddr>().ok().map(|address| address.ip()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trusted_proxies_are_believed() {
        let proxies = ["10.0.0.0/8".parse().unwrap()];
        for (peer, forwarded, client) in [
            ("203.0.113.9", vec!["198.51.100.1"], "203.0.113.9"),
            ("10.0.0.1", vec![], "10.0.0.1"),
            ("10.0.0.1", vec!["198.51.100.1"], "198.51.100.1"),
            ("::ffff:10.0.0.1", vec!["198.51.100.1:4711"], "198.51.100.1"),
            ("10.0.0.1", vec!["192.0.2.7, 198.51.100.1, 10.0.0.2"], "198.51.100.1"),
            ("10.0.0.1", vec!["192.0.2.7", "198.51.100.1"], "198.51.100.1"),
            ("10.0.0.1", vec!["192.0.2.7, unknown"], "10.0.0.1"),
        ] {
            let mut headers = HeaderMap::new();
            for line in forwarded {
                headers.append("x-forwarded-for", line.parse().unwrap());
            }
            assert_eq!(client_address(peer.parse().unwrap(), &headers, &proxies).to_string(), client);
        }
    }

    #[test]
    fn nothing_that_a_client_writes_changes_the_address_that_the_proxy_adds() {
        let (proxies, peer) = (["10.0.0.0/8".parse().unwrap()], "10.0.0.1".parse().unwrap());
        for own_word in plori_testkit::mutation::single_edits("192.0.2.7, [2001:db8::1]:80") {
            let Ok(line) = axum::http::HeaderValue::from_bytes(format!("{own_word}, 198.51.100.1").as_bytes()) else {
                continue;
            };
            let headers = HeaderMap::from_iter([("x-forwarded-for".parse().unwrap(), line)]);
            assert_eq!(client_address(peer, &headers, &proxies).to_string(), "198.51.100.1", "{own_word:?}");
        }
    }
}
