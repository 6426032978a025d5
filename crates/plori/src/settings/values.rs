//! Parsers for the values of settings. Each error says what was expected.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use ipnet::IpNet;
use url::Url;

type Parsed<T> = Result<T, String>;

/// Postgres's `integer` holds no more.
const LARGEST: u32 = i32::MAX.cast_unsigned();

/// One value that lists several, with commas or spaces between them.
#[derive(Clone)]
pub struct List<T>(Vec<T>);

impl<T: Clone> List<T> {
    pub fn items(list: &Option<Self>) -> Vec<T> {
        list.as_ref().map(|list| list.0.clone()).unwrap_or_default()
    }
}

pub fn list<T>(item: fn(&str) -> Parsed<T>) -> impl Fn(&str) -> Parsed<List<T>> + Clone {
    move |text| {
        let items = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|text| !text.is_empty());
        items.map(|text| item(text).map_err(|expected| format!("{text}: {expected}"))).collect::<Parsed<_>>().map(List)
    }
}

/// With commas or colons between them, since a path may hold a space.
pub fn folders(text: &str) -> Parsed<List<PathBuf>> {
    let paths = text.split([',', ':']).map(str::trim).filter(|path| !path.is_empty()).map(PathBuf::from);
    let checked = paths.map(|path| match path.is_absolute() && path.is_dir() {
        true => Ok(path),
        false => Err(format!("{}: expected the absolute path of a folder that exists", path.display())),
    });
    checked.collect::<Parsed<_>>().map(List)
}

pub fn address(text: &str) -> Parsed<SocketAddr> {
    let first = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    first.ok_or_else(|| "expected an address and a port, such as 127.0.0.1:8080 or [::]:8080".into())
}

pub fn network(text: &str) -> Parsed<IpNet> {
    let parsed = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    parsed.map_err(|_| "expected an IP address or a range, such as 10.0.0.0/8".into())
}

pub fn origin(text: &str) -> Parsed<String> {
    let url = web_url(text)?;
    if url.path() != "/" {
        return Err("expected only a scheme and a host, since Plori is served at the root".into());
    }
    Ok(url.origin().ascii_serialization())
}

/// For a host that is sent credentials, or whose word is trusted.
pub fn secure_url(text: &str) -> Parsed<String> {
    let url = web_url(text)?;
    if url.scheme() == "http" && !plori_net::is_loopback(&url) {
        return Err("expected https; plain http is allowed only on loopback".into());
    }
    Ok(url.as_str().trim_end_matches('/').into())
}

fn web_url(text: &str) -> Parsed<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("expected a URL that starts with https://")?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        return Err("expected a URL with no user name, query or fragment".into());
    }
    Ok(url)
}

pub fn owner_or_anyone(text: &str) -> Parsed<String> {
    if text == "*" { Ok(text.into()) } else { owner(text) }
}

pub fn owner(text: &str) -> Parsed<String> {
    let name = text.strip_prefix('@').unwrap_or(text);
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
        return Err("expected the name of a GitHub user or organisation, such as octo-org".into());
    }
    Ok(name.to_ascii_lowercase())
}

pub fn quota(text: &str) -> Parsed<u32> {
    number(text, 0..=LARGEST)
}

pub fn positive(text: &str) -> Parsed<NonZeroU32> {
    number(text, 1..=LARGEST).map(|number| NonZeroU32::new(number).expect("the range starts at 1"))
}

pub fn days(text: &str) -> Parsed<u32> {
    number(text, 1..=36_500)
}

fn number(text: &str, range: RangeInclusive<u32>) -> Parsed<u32> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("expected a whole number from {} to {}", range.start(), range.end()))
}
