//! The variables and the small files that make tools feel at home. Nothing else of the service's environment gets in.

use std::fs;

use super::layer::SCRATCH;
use super::{During, Variables, proxy};
use crate::{Egress, Error, HOME};

/// Who commands appear to be. Postgres, SSH and others look themselves up in `/etc/passwd`.
pub const USER: &str = "plori";
pub const USER_ID: &str = "1000";
pub const HOSTNAME: &str = "sandbox";

const CA_BUNDLE: &str = "/etc/ca-bundle.pem";
const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
const CA_VARIABLES: &str = "SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO CARGO_HTTP_CAINFO NODE_EXTRA_CA_CERTS \
    PIP_CERT REQUESTS_CA_BUNDLE";
const PROXY_VARIABLES: &str = "HTTPS_PROXY https_proxy HTTP_PROXY http_proxy YARN_HTTPS_PROXY YARN_HTTP_PROXY";

/// The operator's choice of mirrors, passed on to set-up unless it holds a password.
const MIRROR_VARIABLES: &str = "COREPACK_NPM_REGISTRY GONOSUMDB GOPROXY GOSUMDB NPM_CONFIG_REGISTRY \
    npm_config_registry PIP_INDEX_URL RUSTUP_DIST_SERVER UV_DEFAULT_INDEX UV_INDEX_URL";

/// With these, a tool uses what set-up fetched instead of retrying a network that is not there.
const OFFLINE: [(&str, &str); 6] = [
    ("CARGO_NET_OFFLINE", "true"),
    ("COREPACK_ENABLE_NETWORK", "0"),
    ("GOPROXY", "off"),
    ("npm_config_offline", "true"),
    ("PIP_RETRIES", "0"),
    ("UV_OFFLINE", "1"),
];

pub struct Environment {
    online: Vec<(String, String)>,
    certificates: String,
}

impl Environment {
    pub fn new(variables: Variables, egress: &Egress) -> Result<Self, Error> {
        let proxy = format!("http://127.0.0.1:{}", proxy::PORT);
        // A mirror on the machine's loopback has the same name as the sandbox's own, and only the proxy can reach it.
        let direct = if egress.on_loopback().next().is_some() { "" } else { "localhost,127.0.0.1,::1" };
        let groups = [(PROXY_VARIABLES, proxy.as_str()), ("NO_PROXY no_proxy", direct), (CA_VARIABLES, CA_BUNDLE)];
        let fixed = groups
            .into_iter()
            .flat_map(|(names, value)| names.split_whitespace().map(move |name| (name.to_owned(), value.to_owned())));
        let mirrors = MIRROR_VARIABLES.split_whitespace().filter_map(|name| Some((name.to_owned(), variables(name)?)));
        let mirrors = mirrors.filter(|(_, address)| !address.contains(['@', '?']));
        Ok(Self { online: fixed.chain(mirrors).collect(), certificates: certificates(variables)? })
    }

    pub fn variables(&self, network: bool) -> Vec<(&str, &str)> {
        let mut variables = vec![
            ("HOME", HOME),
            ("USER", USER),
            ("LOGNAME", USER),
            ("SHELL", "/bin/sh"),
            ("LANG", "C.UTF-8"),
            ("TERM", "dumb"),
            ("NO_COLOR", "1"),
            ("CI", "true"),
            ("PLORI_SCRATCH", SCRATCH),
            ("RUSTUP_AUTO_INSTALL", "0"),
        ];
        if network {
            variables.extend(self.online.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        } else {
            variables.extend(OFFLINE);
        }
        variables
    }

    pub fn files(&self, network: bool) -> Vec<(&'static str, String)> {
        let passwd = format!("{USER}:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n");
        let mut files = vec![
            ("/etc/passwd", passwd),
            ("/etc/group", format!("{USER}:x:{USER_ID}:\nnogroup:x:65534:\n")),
            ("/etc/hosts", format!("127.0.0.1 localhost {HOSTNAME}\n::1 ip6-localhost\n")),
            ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".into()),
        ];
        if network {
            files.push((CA_BUNDLE, self.certificates.clone()));
        }
        files
    }
}

/// The system's authorities and the operator's own. Only certificates are copied, as such a file may hold a key too.
fn certificates(variables: Variables) -> Result<String, Error> {
    let usual =
        SYSTEM_BUNDLES.map(String::from).into_iter().chain(CA_VARIABLES.split_whitespace().filter_map(variables));
    let mut files: Vec<_> = usual.filter_map(|path| fs::canonicalize(path).ok()).collect();
    files.sort();
    files.dedup();
    let mut contents: Vec<_> = files.iter().filter_map(|path| fs::read(path).ok()).collect();
    if let Some(path) = variables("PLORI_CA_FILE") {
        contents.push(fs::read(&path).during(format!("read PLORI_CA_FILE, {path}"))?);
    }
    let (begin, end) = ("-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----");
    let text = String::from_utf8_lossy(&contents.concat()).into_owned();
    let bodies = text.split(begin).skip(1).filter_map(|rest| rest.split_once(end));
    Ok(bodies.map(|(body, _)| format!("{begin}{body}{end}\n")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn set_up_gets_the_operators_authority_and_mirrors_but_no_key_or_password() {
        let pem = tempfile::NamedTempFile::new().unwrap();
        let block = |kind: &str, body: &str| format!("-----BEGIN {kind}-----\n{body}\n-----END {kind}-----\n");
        fs::write(&pem, block("CERTIFICATE", "our-authority") + &block("PRIVATE KEY", "our-key")).unwrap();
        let variables = |name: &str| match name {
            "PLORI_CA_FILE" => Some(pem.path().display().to_string()),
            "GOPROXY" => Some("https://mirror.example/go".into()),
            "PIP_INDEX_URL" => Some("https://me:password@mirror.example/simple".into()),
            _ => None,
        };
        let environment = Environment::new(&variables, &Egress::default()).unwrap();
        let everything = format!("{:?} {:?}", environment.variables(true), environment.files(true));
        assert!(everything.contains("our-authority") && everything.contains("https://mirror.example/go"));
        assert!(!everything.contains("our-key") && !everything.contains("password"));
    }
}
