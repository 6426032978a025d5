//! Says in one sentence why a command that the service ran failed.

use plori_sandbox::{Exit, Output};

const QUOTE_BYTES: usize = 200;

/// `refusals` are the connections that the egress proxy did not make, which tools tend to report obscurely.
pub fn describe(subject: &str, output: &Output, refusals: &[String]) -> String {
    let lines = || output.text.lines().map(str::trim).filter(|line| !line.is_empty());
    let ending = match output.exit {
        Exit::Code(127) => "needs a program that is not installed".to_owned(),
        Exit::TimedOut => format!("timed out after {} s", output.duration.as_secs()),
        exit => exit.to_string(),
    };
    let is_error =
        |line: &&str| ["error", "fatal", "npm error"].iter().any(|word| line.to_lowercase().starts_with(word));
    let cause = match output.exit {
        Exit::Code(127) => lines().next_back(),
        Exit::Killed(_) => None,
        _ if !refusals.is_empty() => Some(refusals[0].as_str()),
        Exit::TimedOut => None,
        Exit::Code(_) => lines().find(is_error).or(lines().next_back()),
    };
    match cause.map(|cause| cause.replace(char::is_control, " ")) {
        Some(cause) => {
            format!("{subject} {ending}: {}.", cause[..cause.floor_char_boundary(QUOTE_BYTES)].trim_end_matches('.'))
        }
        None => format!("{subject} {ending}."),
    }
}
