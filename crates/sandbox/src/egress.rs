//! Which hosts set-up may reach.

use std::fmt;
use std::str::FromStr;

use url::Host;

const HTTPS: u16 = 443;

/// The value of `PLORI_EGRESS_ALLOW`: `none`, or a list of `*`, `*.domain`, `host` and `host:port`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Egress(Vec<Rule>);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Rule {
    AnyPublic,
    /// Holds the domain with its leading dot.
    Below(String),
    Named(Host, Option<u16>),
}

/// On what terms a host may be reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum Permission {
    /// Only at a public address.
    Public,
    /// Only at a public address, but the operator has chosen the domain.
    Domain,
    /// The operator named this very host, so it may be internal.
    Named,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a host: expected `none`, or a comma-separated list of host, host:port, *.domain or *")]
pub struct InvalidEgress(String);

impl Default for Egress {
    fn default() -> Self {
        Self(vec![Rule::AnyPublic])
    }
}

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
impl Egress {
    pub(crate) fn permission(&self, host: &Host, port: u16) -> Option<Permission> {
        let permission = |rule: &Rule| match (rule, host) {
            (Rule::Named(name, only), _) if name == host && only.is_none_or(|only| only == port) => {
                Some(Permission::Named)
            }
            (Rule::Below(domain), Host::Domain(name)) if port == HTTPS && name.ends_with(domain) => {
                Some(Permission::Domain)
            }
            (Rule::AnyPublic, _) if port == HTTPS => Some(Permission::Public),
            _ => None,
        };
        self.0.iter().filter_map(permission).max()
    }

    /// The listed mirrors that are on this machine's own loopback.
    pub(crate) fn on_loopback(&self) -> impl Iterator<Item = (&Host, Option<u16>)> {
        self.0.iter().filter_map(|rule| match rule {
            Rule::Named(host, port) if matches!(host.to_string().as_str(), "localhost" | "127.0.0.1") => {
                Some((host, *port))
            }
            _ => None,
        })
    }
}

/// Reads `host` or `host:port`, giving one spelling for each name and address.
pub(crate) fn parse_authority(text: &str) -> Option<(Host, Option<u16>)> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, Some(port.parse().ok().filter(|port| *port != 0)?)),
        _ => (text, None),
    };
    let host = Host::parse(host.strip_suffix('.').unwrap_or(host)).ok()?;
    let plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    (!matches!(&host, Host::Domain(name) if name.len() > 253 || !plain(name))).then_some((host, port))
}

impl FromStr for Egress {
    type Err = InvalidEgress;

    fn from_str(text: &str) -> Result<Self, InvalidEgress> {
        let entries: Vec<_> = text.split([',', ' ', '\t', '\r', '\n']).filter(|entry| !entry.is_empty()).collect();
        match entries[..] {
            [] => Ok(Self::default()),
            [only] if only.eq_ignore_ascii_case("none") => Ok(Self(Vec::new())),
            _ => entries
                .into_iter()
                .map(|entry| Rule::parse(entry).ok_or_else(|| InvalidEgress(entry.into())))
                .collect::<Result<_, _>>()
                .map(Self),
        }
    }
}

impl Rule {
    fn parse(entry: &str) -> Option<Self> {
        if entry == "*" {
            return Some(Self::AnyPublic);
        }
        if entry.eq_ignore_ascii_case("none") {
            return None;
        }
        match entry.strip_prefix("*.").or(entry.strip_prefix('.')) {
            Some(domain) => match parse_authority(domain)? {
                (Host::Domain(domain), None) => Some(Self::Below(format!(".{domain}"))),
                _ => None,
            },
            None => parse_authority(entry).map(|(host, port)| Self::Named(host, port)),
        }
    }
}

impl fmt::Display for Egress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.0.iter().map(|rule| match rule {
            Rule::AnyPublic => "*".to_owned(),
            Rule::Below(domain) => format!("*{domain}"),
            Rule::Named(host, None) => host.to_string(),
            Rule::Named(host, Some(port)) => format!("{host}:{port}"),
        });
        let list = entries.collect::<Vec<_>>().join(",");
        formatter.write_str(if list.is_empty() { "none" } else { &list })
    }
}

#[cfg(test)]
mod tests {
    use super::Permission::{Domain, Named, Public};
    use super::*;

    #[test]
    fn a_list_allows_only_what_it_names() {
        for (list, target, expected) in [
            ("", "a.example:443", Some(Public)),
            ("", "a.example:80", None),
            ("", "a.example:22", None),
            ("None", "a.example:443", None),
            ("a.example", "A.Example.:443", Some(Named)),
            ("a.example", "a.example:8080", Some(Named)),
            ("a.example", "b.a.example:443", None),
            ("a.example", "a.example.evil.example:443", None),
            ("a.example:8443", "a.example:443", None),
            ("*.a.example", "b.a.example:443", Some(Domain)),
            ("*.a.example", "ba.example:443", None),
            ("*.a.example", "b.a.example:22", None),
            ("*, mirror.example:443\r\n", "mirror.example:443", Some(Named)),
            ("*, mirror.example:443", "other.example:443", Some(Public)),
            ("[::1]:81", "[0:0:0:0:0:0:0:1]:81", Some(Named)),
        ] {
            let egress: Egress = list.parse().unwrap();
            let (host, port) = parse_authority(target).unwrap();
            assert_eq!(egress.permission(&host, port.unwrap()), expected, "{target} under `{list}`");
            assert_eq!(egress.to_string().parse::<Egress>().unwrap(), egress);
        }
    }

    #[test]
    fn a_wrong_entry_is_named() {
        for entry in ["https://a.example", "a.example/path", "a.example:0", "a.example:x", "*a.example", "none"] {
            let error = format!("b.example,{entry}").parse::<Egress>().unwrap_err();
            assert!(error.to_string().starts_with(&format!("`{entry}` is not a host")), "{error}");
        }
    }

    #[test]
    fn a_mistyped_list_is_refused_or_means_what_it_prints() {
        let lists = plori_testkit::mutation::single_edits("a.example:81, *.b.example,[::1]:82");
        let accepted: Vec<Egress> = lists.filter_map(|list| list.parse().ok()).collect();
        assert!(accepted.len() > 50);
        for egress in accepted {
            assert_eq!(egress.to_string().parse::<Egress>().unwrap(), egress);
        }
    }
}
