//! What follows from an endpoint's host: its protocol, its path and its habits.

use url::Url;

use crate::Api;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provider {
    OpenAi,
    Azure,
    Anthropic,
    OpenRouter,
    Gemini,
    DeepSeek,
    Groq,
    Ollama,
    OpenCode,
    Other,
}

const AZURE_DOMAINS: [&str; 3] = [".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"];

impl Provider {
    pub(crate) fn of(url: &Url) -> Self {
        match url.host_str().unwrap_or_default().trim_end_matches('.') {
            host if host == "api.openai.com" || host.ends_with(".api.openai.com") => Self::OpenAi,
            host if AZURE_DOMAINS.iter().any(|domain| host.ends_with(domain)) => Self::Azure,
            "api.anthropic.com" => Self::Anthropic,
            "openrouter.ai" => Self::OpenRouter,
            "generativelanguage.googleapis.com" => Self::Gemini,
            "api.deepseek.com" => Self::DeepSeek,
            "api.groq.com" => Self::Groq,
            "opencode.ai" => Self::OpenCode,
            _ if url.port() == Some(11434) => Self::Ollama,
            _ => Self::Other,
        }
    }

    pub(crate) fn default_api(self) -> Api {
        match self {
            Self::OpenAi | Self::Azure => Api::Responses,
            Self::Anthropic => Api::Messages,
            _ => Api::Chat,
        }
    }

    /// Whether its models need the reasoning of earlier turns even when another of its models did that reasoning.
    pub(crate) fn shares_reasoning_between_models(self) -> bool {
        matches!(self, Self::DeepSeek | Self::Gemini)
    }

    fn usual_path(self) -> Option<&'static str> {
        match self {
            Self::OpenAi | Self::Anthropic | Self::Ollama => Some("/v1"),
            Self::Azure | Self::Groq => Some("/openai/v1"),
            Self::OpenRouter => Some("/api/v1"),
            Self::Gemini => Some("/v1beta/openai"),
            Self::OpenCode => Some("/zen/go/v1"),
            Self::DeepSeek | Self::Other => None,
        }
    }
}

/// Turns whatever was pasted into the base below which a protocol's path goes.
pub(crate) fn normalise(pasted: &str) -> Option<Url> {
    let mut url = Url::parse(pasted).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let provider = Provider::of(&url);
    let whole = url.path().trim_end_matches('/');
    let path = Api::ALL.iter().find_map(|api| whole.strip_suffix(api.path())).unwrap_or(whole).trim_end_matches('/');
    let is_deployment = provider == Provider::Azure && path.starts_with("/openai");
    let path = match provider.usual_path() {
        Some(usual) if is_deployment || format!("{usual}/").starts_with(&format!("{path}/")) => usual.to_owned(),
        _ => path.to_owned(),
    };
    url.set_path(&path);
    url.set_fragment(None);
    if is_deployment {
        url.set_query(None);
    }
    Some(url)
}

/// Where requests go. Anthropic's own clients leave `/v1` out of a base URL, so its imitators document it that way.
pub(crate) fn request_url(base: &Url, api: Api) -> Url {
    let path = base.path().trim_end_matches('/');
    let version = if api == Api::Messages && (path.is_empty() || path.ends_with("/anthropic")) { "/v1" } else { "" };
    let mut url = base.clone();
    url.set_path(&format!("{path}{version}{}", api.path()));
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_address_leads_to_the_right_request() {
        for (pasted, expected) in [
            ("https://api.openai.com", "https://api.openai.com/v1/responses"),
            ("https://API.openai.com/v1/chat/completions/", "https://api.openai.com/v1/responses"),
            ("https://api.anthropic.com/", "https://api.anthropic.com/v1/messages"),
            ("https://api.anthropic.com/v1/messages", "https://api.anthropic.com/v1/messages"),
            ("https://r.openai.azure.com", "https://r.openai.azure.com/openai/v1/responses"),
            (
                "https://r.openai.azure.com/openai/deployments/d/chat/completions?api-version=2024-10-21",
                "https://r.openai.azure.com/openai/v1/responses",
            ),
            ("https://openrouter.ai/api", "https://openrouter.ai/api/v1/chat/completions"),
            (
                "https://generativelanguage.googleapis.com/v1beta/",
                "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions",
            ),
            ("https://api.deepseek.com", "https://api.deepseek.com/chat/completions"),
            ("https://api.groq.com", "https://api.groq.com/openai/v1/chat/completions"),
            ("https://opencode.ai/zen/go/v1/", "https://opencode.ai/zen/go/v1/chat/completions"),
            ("https://opencode.ai/zen/v1", "https://opencode.ai/zen/v1/chat/completions"),
            ("http://localhost:11434", "http://localhost:11434/v1/chat/completions"),
            ("http://gateway.test/llm/v2//?team=a#top", "http://gateway.test/llm/v2/chat/completions?team=a"),
            ("https://api.openai.com.evil.test/v1", "https://api.openai.com.evil.test/v1/chat/completions"),
        ] {
            let base = normalise(pasted).unwrap();
            assert_eq!(request_url(&base, Provider::of(&base).default_api()).as_str(), expected, "{pasted}");
        }
    }

    #[test]
    fn messages_gets_the_version_that_its_users_leave_out() {
        for (base, path) in [("", "/v1/messages"), ("/anthropic", "/anthropic/v1/messages"), ("/v1", "/v1/messages")] {
            let base = normalise(&format!("https://gateway.test{base}")).unwrap();
            assert_eq!(request_url(&base, Api::Messages).path(), path);
        }
    }
}
