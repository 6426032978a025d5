//! Which model to ask, where, and with what key.

use std::collections::HashMap;
use std::net::IpAddr;

use plori_net::Reach;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::prices::{self, Price};
use crate::provider::{self, Provider};
use crate::{Api, Client, Error};

const LONGEST_QUOTE: usize = 400;

#[derive(Debug, Clone)]
pub struct Endpoint {
    pub(crate) base_url: Url,
    pub(crate) key: Option<SecretString>,
    /// The model, then its fallbacks.
    pub(crate) models: Vec<String>,
    pub(crate) api: Api,
    pub(crate) provider: Provider,
    pub(crate) prices: HashMap<String, Price>,
    pub(crate) reach: Reach,
    pub(crate) names: &'static SettingNames,
}

/// What messages call the settings, for whoever can change them.
#[derive(Debug)]
pub(crate) struct SettingNames {
    pub url: &'static str,
    pub key: &'static str,
    pub model: &'static str,
}

const VARIABLES: SettingNames = SettingNames { url: "LLM_BASE_URL", key: "LLM_API_KEY", model: "LLM_MODEL" };
const ACCOUNT_FIELDS: SettingNames = SettingNames {
    url: "the account's model address",
    key: "the account's model key",
    model: "the account's model name",
};

impl Endpoint {
    /// An endpoint that the operator chose, which may be on any network.
    pub fn new(base_url: &str, model: &str, key: Option<SecretString>) -> Result<Self, Error> {
        Self::named(&VARIABLES, base_url, model, key)
    }

    /// None when neither `LLM_BASE_URL` nor `LLM_MODEL` is set.
    pub fn from_env() -> Result<Option<Self>, Error> {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, Error> {
        let text = |name| variable(name).map(|value| unquoted(&value).to_owned()).unwrap_or_default();
        let (base_url, model) = (text("LLM_BASE_URL"), text("LLM_MODEL"));
        if base_url.is_empty() && model.is_empty() {
            return Ok(None);
        }
        let mut endpoint = Self::new(&base_url, &model, variable("LLM_API_KEY").map(Into::into))?;
        if let api @ [_, ..] = text("LLM_API").as_bytes() {
            let named = Api::ALL.into_iter().find(|known| known.name().as_bytes().eq_ignore_ascii_case(api));
            endpoint.api = named.ok_or_else(|| Error::config("LLM_API must be chat, responses or messages."))?;
        }
        for fallback in text("LLM_FALLBACK_MODELS").split([',', '\n']).map(unquoted) {
            if !fallback.is_empty() && !endpoint.models.iter().any(|model| model == fallback) {
                endpoint.models.push(fallback.to_owned());
            }
        }
        endpoint.prices = prices::parse(&text("LLM_PRICES"), &model)?;
        Ok(Some(endpoint))
    }

    /// A tenant's endpoint: public HTTPS, unless the operator lists its host in `PLORI_INTERNAL_MODEL_HOSTS`.
    pub fn of_account(base_url: &str, model: &str, key: Option<SecretString>) -> Result<Self, Error> {
        let internal_hosts = std::env::var("PLORI_INTERNAL_MODEL_HOSTS").unwrap_or_default();
        Self::named(&ACCOUNT_FIELDS, base_url, model, key)?.confined(&internal_hosts)
    }

    pub fn model(&self) -> &str {
        &self.models[0]
    }

    pub fn api(&self) -> Api {
        self.api
    }

    pub fn base_url(&self) -> &Url {
        &self.base_url
    }

    pub fn key(&self) -> Option<&SecretString> {
        self.key.as_ref()
    }

    /// Whether the main model answers one tiny request, with no waiting for a fault to pass.
    pub async fn check(&self) -> Result<(), Error> {
        Client::probe(Self { models: vec![self.model().to_owned()], ..self.clone() }).await
    }

    fn named(
        names: &'static SettingNames,
        base_url: &str,
        model: &str,
        key: Option<SecretString>,
    ) -> Result<Self, Error> {
        let base_url = provider::normalise(unquoted(base_url)).ok_or_else(|| {
            Error::config(format!(
                "Set {} to a URL that starts with https://, such as https://api.openai.com/v1, or with http:// for a local server.",
                names.url
            ))
        })?;
        if !base_url.username().is_empty() || base_url.password().is_some() {
            return Err(Error::config(format!("Remove the credentials from {} and use {}.", names.url, names.key)));
        }
        let model = unquoted(model);
        if model.is_empty() {
            return Err(Error::config(format!("Set {} to the model's name at that provider.", names.model)));
        }
        let key = key.as_ref().map(|key| unquoted(key.expose_secret())).filter(|key| !key.is_empty());
        if key.is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')) {
            return Err(Error::config(format!("Paste {} again: it holds a character that no key has.", names.key)));
        }
        let provider = Provider::of(&base_url);
        Ok(Self {
            base_url,
            key: key.map(Into::into),
            models: vec![model.to_owned()],
            api: provider.default_api(),
            provider,
            prices: HashMap::new(),
            reach: Reach::Anywhere,
            names,
        })
    }

    fn confined(self, internal_hosts: &str) -> Result<Self, Error> {
        let host = self.base_url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", self.base_url.port_or_known_default().unwrap_or_default());
        let mut listed = unquoted(internal_hosts).split(',').map(str::trim);
        if listed.any(|listed| listed.eq_ignore_ascii_case(host) || listed.eq_ignore_ascii_case(&with_port)) {
            return Ok(self);
        }
        let is_private = host.trim_matches(['[', ']']).parse().is_ok_and(|address| !plori_net::is_public(address));
        if is_private || self.base_url.scheme() != "https" {
            return Err(self.not_public());
        }
        Ok(Self { reach: Reach::PublicOnly, ..self })
    }

    pub(crate) fn not_public(&self) -> Error {
        Error::config(format!(
            "Set {} to a public https:// address. A private one works only if the operator lists it in \
             PLORI_INTERNAL_MODEL_HOSTS.",
            self.names.url
        ))
    }

    /// A provider's words on one short line, without the keys, addresses and account ids that it may have echoed.
    pub(crate) fn quote(&self, text: &str) -> String {
        let text = match self.key() {
            Some(key) => text.replace(key.expose_secret(), "[hidden]"),
            None => text.to_owned(),
        };
        let host = self.base_url.host_str().unwrap_or_default();
        let is_private = |word: &str| {
            word.contains("://")
                || word.contains("***")
                || word.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).any(|part| {
                    let part = part.trim_end_matches('.');
                    part.eq_ignore_ascii_case(host)
                        || part.parse::<IpAddr>().is_ok()
                        || ["sk-", "gsk_", "AIza", "org-", "org_", "proj_"]
                            .iter()
                            .any(|prefix| part.starts_with(prefix))
                })
        };
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let words: Vec<_> =
            words.take(LONGEST_QUOTE).map(|word| if is_private(word) { "[hidden]" } else { word }).collect();
        let mut line = words.join(" ");
        line.truncate(line.floor_char_boundary(LONGEST_QUOTE));
        line.trim_end_matches('.').to_owned()
    }
}

/// Values arrive from environment files and clipboards with their quotes and line ends.
fn unquoted(value: &str) -> &str {
    value.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\u{feff}'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(variables: &[(&str, &str)]) -> Result<Option<Endpoint>, Error> {
        Endpoint::from_variables(|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    #[test]
    fn reads_variables_as_people_save_them() {
        let endpoint = from(&[
            ("LLM_BASE_URL", "\"https://api.anthropic.com/\"\r"),
            ("LLM_MODEL", " big\n"),
            ("LLM_API_KEY", "'k-1'\r\n"),
            ("LLM_API", "Chat"),
            ("LLM_FALLBACK_MODELS", "small, big,,tiny"),
        ]);
        let endpoint = endpoint.unwrap().unwrap();
        assert_eq!(endpoint.base_url.as_str(), "https://api.anthropic.com/v1");
        assert_eq!((endpoint.api, endpoint.key().unwrap().expose_secret()), (Api::Chat, "k-1"));
        assert_eq!(endpoint.models, ["big", "small", "tiny"]);
        assert!(from(&[("LLM_MODEL", ""), ("LLM_API_KEY", "k")]).unwrap().is_none());
    }

    #[test]
    fn a_bad_variable_is_named_and_not_echoed() {
        for (name, value) in [
            ("LLM_BASE_URL", "hunter2"),
            ("LLM_BASE_URL", "ftp://hunter2"),
            ("LLM_BASE_URL", "https://me:hunter2@gateway.test"),
            ("LLM_MODEL", " "),
            ("LLM_API", "hunter2"),
            ("LLM_API_KEY", "hunter2\nmore"),
            ("LLM_PRICES", "hunter2"),
        ] {
            let error =
                from(&[(name, value), ("LLM_BASE_URL", "https://gateway.test"), ("LLM_MODEL", "m")]).unwrap_err();
            assert!(error.to_string().contains(name) && !error.to_string().contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn an_account_reaches_only_public_https_and_listed_hosts() {
        let reach = |url| {
            let endpoint = Endpoint::named(&ACCOUNT_FIELDS, url, "m", None).unwrap();
            endpoint.confined("gpu.internal, 10.0.0.5:8000").map(|endpoint| endpoint.reach).ok()
        };
        assert_eq!(reach("https://gateway.test/v1"), Some(Reach::PublicOnly));
        assert_eq!(reach("http://gpu.internal:8080/v1"), Some(Reach::Anywhere));
        assert_eq!(reach("http://10.0.0.5:8000/v1"), Some(Reach::Anywhere));
        for url in ["http://gateway.test", "https://10.0.0.5:5432", "https://[::1]/v1", "https://0x7f.1/"] {
            assert_eq!(reach(url), None, "{url}");
        }
    }

    #[test]
    fn quotes_hide_keys_and_addresses() {
        let endpoint = Endpoint::new("https://llm.corp.test/v1", "m", Some("s3cret".into())).unwrap();
        assert_eq!(
            endpoint
                .quote("key=s3cret (sk-ab***yz) for org-77\nfailed at llm.corp.test:443, 10.1.1.1:80 and http://x/y."),
            "key=[hidden] [hidden] for [hidden] failed at [hidden] [hidden] and [hidden]"
        );
        assert!(endpoint.quote(&"é".repeat(9000)).len() <= LONGEST_QUOTE);
    }
}
