//! What the server and `plori doctor` both tell an operator whose set-up is incomplete.

use super::Settings;

pub const NO_MODEL: &str = "\
No model is configured, so a review fails unless its account brings its own. Set one of these and start again:
  Ollama on this machine (run it with OLLAMA_CONTEXT_LENGTH=65536, or it drops most of each request):
    export LLM_BASE_URL=http://127.0.0.1:11434/v1 LLM_MODEL=qwen3-coder
  OpenRouter's free route (a key is at https://openrouter.ai/keys):
    export LLM_BASE_URL=https://openrouter.ai/api/v1 LLM_MODEL=openrouter/free LLM_API_KEY=your-key
  Other providers are in the manual's page on models (docs/models.md in Plori's repository).";

/// The settings to paste, without the first line of `NO_MODEL`.
pub fn model_examples() -> &'static str {
    NO_MODEL.split_once('\n').map_or("", |(_, examples)| examples)
}

pub const NO_OWNERS: &str = "\
No GitHub owner is served yet. Set PLORI_TRUSTED_OWNERS to your own user or organisation, or PLORI_ALLOWED_OWNERS to \
those who may claim their repositories.";

impl Settings {
    pub fn serves_nobody(&self) -> bool {
        self.allowed_owners().is_empty() && self.trusted_owners().is_empty()
    }

    /// `weaker` says what the sandbox lacks. Strangers' code may not run without it.
    pub fn accept_weaker_sandbox(&self, weaker: &str) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.allowed_owners().iter().any(|owner| owner == "*"),
            "PLORI_ALLOWED_OWNERS=* is refused without cgroup limits. {weaker} List the owners by name, or give Plori a \
             cgroup of its own: deploy/up does so under systemd, and docs/operations.md covers containers."
        );
        Ok(())
    }
}
