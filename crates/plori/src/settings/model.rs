//! The flags that stand in for the model's variables. Its key has none.

use plori_llm::Endpoint;

#[derive(clap::Args, Clone)]
#[group(skip)]
#[command(next_help_heading = "Model settings")]
pub struct ModelSettings {
    /// The model API's address
    #[arg(long, env = "LLM_BASE_URL", value_name = "URL", hide_env_values = true)]
    llm_base_url: Option<String>,
    /// The model's name
    #[arg(long, env = "LLM_MODEL", value_name = "NAME")]
    llm_model: Option<String>,
    /// `chat`, `responses` or `messages`. By default, chosen by host
    #[arg(long, env = "LLM_API", value_name = "PROTOCOL")]
    llm_api: Option<String>,
}

impl ModelSettings {
    /// None when no model is named.
    pub fn endpoint(&self) -> Result<Option<Endpoint>, plori_llm::Error> {
        Endpoint::from_variables(|name| match name {
            "LLM_BASE_URL" => self.llm_base_url.clone(),
            "LLM_MODEL" => self.llm_model.clone(),
            "LLM_API" => self.llm_api.clone(),
            _ => std::env::var(name).ok(),
        })
    }
}
