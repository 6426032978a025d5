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
    let cause = match output.exit {
        Exit::Code(127) => lines().next_back(),
        Exit::Killed(_) => None,
        _ if !refusals.is_empty() => Some(refusals[0].as_str()),
        Exit::TimedOut => None,
        Exit::Code(_) => lines().find(|line| states_error(line)).or(lines().next_back()),
    };
    match cause.map(|cause| cause.replace(char::is_control, " ")) {
        Some(cause) => {
            format!("{subject} {ending}: {}.", cause[..cause.floor_char_boundary(QUOTE_BYTES)].trim_end_matches('.'))
        }
        None => format!("{subject} {ending}."),
    }
}

fn states_error(line: &str) -> bool {
    let line = line.to_lowercase();
    let starts = |text: &str, words: &[&str]| words.iter().any(|word| text.starts_with(word));
    match ["npm error", "npm err!"].iter().find_map(|mark| line.strip_prefix(mark)) {
        // npm marks every line of its report, and begins with fields that explain nothing.
        Some(rest) => {
            !rest.is_empty() && !starts(rest, &[" code ", " errno ", " syscall ", " path ", " command failed"])
        }
        None => starts(&line, &["error", "fatal", "err_pnpm_"]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_the_line_that_gives_the_reason() {
        for (before, reason, after) in [
            ("npm warn old\nnpm error code EUSAGE\nnpm error\n", "npm error The lock is stale", "\nnpm error Usage:"),
            ("npm ERR! code 1\nnpm ERR! path /a\nnpm ERR! command failed\n", "npm ERR! command sh -c make", "\nbye"),
            ("Scope: all\n\u{2009}", "ERR_PNPM_OUTDATED_LOCKFILE The lock is stale", "\n  - dep (lockfile: 1)"),
            ("Downloading\n", "no mark on this line", "\n\n"),
        ] {
            let output =
                Output { exit: Exit::Code(1), text: [before, reason, after].concat(), duration: Default::default() };
            assert_eq!(describe("It", &output, &[]), format!("It exited with 1: {reason}."));
        }
    }
}
