//! A repository's settings. One table gives their names, types, defaults, help and JSON Schema.

mod load;
mod values;

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

pub use load::{Loaded, SettingsError, config_file, load};
use values::SettingValue;
pub use values::{AgentMode, BotPolicy, Budget, Effort, Names, Number, Patterns, RepoPath, Script, Temperature};

use crate::{ReviewRequest, Trigger};

pub const DEFAULT_CONFIG_FILE: &str = ".github/plori.yml";
pub const DEFAULT_INSTRUCTIONS_FILE: &str = ".github/code-reviewer.md";
pub const DEFAULT_REQUEST_BUDGET: u64 = 256_000;
pub const DEFAULT_RUN_BUDGET: u64 = 2_000_000;

/// The one setting that only an input can give, since it says where the others are.
const CONFIG_FILE_KEY: &str = "config-file";

macro_rules! settings {
    ($($field:ident $key:literal: $type:ty = $default:expr, $shown:literal, $help:literal;)*) => {
        #[derive(Debug, Clone, PartialEq)]
        pub struct Settings {
            $(#[doc = $help] pub $field: $type,)*
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        /// Every name that an input may have.
        pub const KEYS: &[&str] = &[$($key,)* CONFIG_FILE_KEY];

        /// Each key of the file with its default and help, as the manual shows them.
        pub const REFERENCE: &[(&str, &str, &str)] = &[$(($key, $shown, $help),)*];

        impl Settings {
            /// `None` for an unknown key. The error says what was expected, and never repeats the value.
            fn set(&mut self, key: &str, value: &Value) -> Option<Result<(), String>> {
                match key {
                    $($key => Some(SettingValue::parse(value).map(|parsed| self.$field = parsed)),)*
                    _ => None,
                }
            }
        }

        fn property_schemas() -> Map<String, Value> {
            let mut properties = Map::new();
            $(
                let mut schema = <$type as SettingValue>::schema();
                schema["description"] = format!("{} Default: {}.", $help, $shown).into();
                properties.insert($key.into(), schema);
            )*
            properties
        }
    };
}

settings! {
    skip_paths "skip-paths": Patterns = Patterns::default(), "none",
        "Gitignore patterns for files to leave out, besides lock files and minified, vendored and generated ones. `!pattern` brings one of those back.";
    max_comments "max-comments": Number<0, 1000> = Number(15), "15",
        "The most findings that get an inline comment. 0 keeps to the one comment.";
    request_changes "request-changes": bool = false, "false",
        "Request changes while a high finding is open.";
    fail_on_high "fail-on-high": bool = false, "false",
        "Fail the check while a high finding is open.";
    review_on_synchronize "review-on-synchronize": bool = true, "true",
        "Review each push.";
    review_drafts "review-drafts": bool = true, "true",
        "Review draft pull requests.";
    skip_labels "skip-labels": Names = Names::default(), "none",
        "Skip pull requests that have any of these labels.";
    bot_review_policy "bot-review-policy": BotPolicy = BotPolicy::All, "all",
        "Which bots' pull requests to review: `all`, `none` or `allowlist`.";
    bot_allowlist "bot-allowlist": Names = Names::default(), "none",
        "The bots that the `allowlist` policy reviews.";
    review_instructions_file "review-instructions-file": RepoPath = RepoPath(DEFAULT_INSTRUCTIONS_FILE.into()), ".github/code-reviewer.md",
        "Instructions for the reviewer. `REVIEW.md`, `AGENTS.md` and `CLAUDE.md` above changed files are read too.";
    setup "setup": Option<Script> = None, "chosen from lock files",
        "A shell command, or a list of them, that fetches dependencies and warms the build. `off` runs nothing.";
    services "services": Option<Script> = None, "none",
        "A shell command that starts what the tests need, such as a database.";
    env "env": BTreeMap<String, String> = BTreeMap::new(), "none",
        "Environment variables for set-up and commands. As an input, one `NAME=value` on each line.";
    agent_mode "agent-mode": AgentMode = AgentMode::Auto, "auto",
        "`auto` lets the model use tools if it can. `off` reviews the diff in single shots.";
    agent_max_turns "agent-max-turns": Number<1, 1000> = Number(40), "40",
        "The most model turns in one conversation.";
    max_diff_size "max-diff-size": Number<1> = Number(500_000), "500000",
        "Characters of diff in one request. A larger diff is split.";
    agent_max_diff_size "agent-max-diff-size": Option<Number<1>> = None, "as max-diff-size",
        "The same, when the model has tools.";
    request_budget "estimated-request-token-budget": Budget = Budget(Some(DEFAULT_REQUEST_BUDGET)), "256000",
        "Tokens that one request and its reply may take. `off` turns off the estimate and the default output cap.";
    max_output_tokens "max-output-tokens": Option<Number<1>> = None, "an eighth of the request budget, at most 32000",
        "The cap on one reply.";
    run_token_budget "run-token-budget": Option<Number<1>> = None, "2000000",
        "Tokens that a whole run may spend.";
    reasoning_effort "reasoning-effort": Option<Effort> = None, "not sent",
        "How hard the model thinks, in its provider's words, such as `low` or `high`. `off` sends nothing.";
    llm_temperature "llm-temperature": Option<Temperature> = None, "not sent",
        "Sampling temperature, from 0 to 2.";
    llm_timeout_ms "llm-timeout-ms": Number<1> = Number(600_000), "600000",
        "How long the model may send nothing before its request is given up.";
    json_response_mode "json-response-mode": bool = true, "true",
        "Ask the provider for JSON when the model has no tools.";
}

/// The JSON Schema of the settings file.
pub fn schema() -> Value {
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Plori settings",
        "type": ["object", "null"],
        "properties": property_schemas(),
        "additionalProperties": false,
    })
}

impl Settings {
    /// Why this pull request gets no review. A maintainer's command overrides every reason.
    pub fn reason_to_skip(&self, request: &ReviewRequest) -> Option<String> {
        if request.trigger == Trigger::Comment {
            return None;
        }
        let bot = request.author.as_ref().filter(|author| author.account_type.eq_ignore_ascii_case("bot"));
        let reason = if let Some(bot) = bot.filter(|bot| !self.reviews_bot(&bot.login)) {
            format!("its author, {}, is a bot that bot-review-policy leaves out", bot.login)
        } else if request.draft && !self.review_drafts {
            "it is a draft and review-drafts is false".into()
        } else if request.trigger == Trigger::Synchronize && !self.review_on_synchronize {
            "review-on-synchronize is false".into()
        } else {
            let label = request.labels.iter().find(|label| self.skip_labels.contains(label))?;
            format!("it has the label \"{label}\", which is in skip-labels")
        };
        Some(format!("This pull request was not reviewed because {reason}. Comment /review to review it anyway."))
    }

    fn reviews_bot(&self, login: &str) -> bool {
        match self.bot_review_policy {
            BotPolicy::All => true,
            BotPolicy::None | BotPolicy::Unrecognised => false,
            BotPolicy::Allowlist => {
                self.bot_allowlist.contains(login) || self.bot_allowlist.contains(login.trim_end_matches("[bot]"))
            }
        }
    }
}
