//! The process's variables, as people really write them.

use clap::error::{ContextKind, ContextValue};
use secrecy::SecretString;

/// Makes a blank variable an unset one, and drops the quotes and line endings that env files leave on values.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn tidy() {
    for (name, value) in std::env::vars_os() {
        let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else { continue };
        if !name.starts_with("PLORI_") && !name.starts_with("LLM_") {
            continue;
        }
        let trimmed = value.trim();
        let unquoted = ['"', '\''].into_iter().find_map(|quote| trimmed.strip_prefix(quote)?.strip_suffix(quote));
        // SAFETY: the caller vouches that nothing else reads the environment.
        unsafe {
            match unquoted.unwrap_or(trimmed) {
                "" => std::env::remove_var(name),
                tidied if tidied != value => std::env::set_var(name, tidied),
                _ => {}
            }
        }
    }
}

/// Secrets have no flags, because any user can read a process's arguments.
pub fn secret(name: &str) -> Option<SecretString> {
    std::env::var(name).ok().map(Into::into)
}

/// clap blames the flag even when the value came from its variable.
pub fn blame_variable(mut error: clap::Error) -> clap::Error {
    if let Some(ContextValue::String(flag)) = error.get(ContextKind::InvalidArg)
        && let Some(ContextValue::String(value)) = error.get(ContextKind::InvalidValue)
        && let Some(flag) = flag.strip_prefix("--").and_then(|flag| flag.split(' ').next())
    {
        let variable = format!("PLORI_{}", flag.to_uppercase().replace('-', "_"));
        if std::env::var(&variable).as_ref() == Ok(value) {
            error.insert(ContextKind::InvalidArg, ContextValue::String(variable));
        }
    }
    error
}
