//! Keeps other people's text as text, wherever it is shown.

mod markdown;

use std::borrow::Cow;

pub use markdown::{code_block, code_span, plain, safe_markdown};

/// Invisible, and enough to stop GitHub and its runner from recognising what it is put into.
const BREAK: char = '\u{200b}';

const RUNNER_COMMANDS: &[&str] = &[
    "add-mask",
    "add-matcher",
    "add-path",
    "debug",
    "echo",
    "endgroup",
    "error",
    "group",
    "notice",
    "remove-matcher",
    "save-state",
    "set-env",
    "set-output",
    "stop-commands",
    "warning",
];

/// At most `max_bytes` of `text`, cut on a character boundary and marked if cut.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let end = text.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end]).into()
}

/// Keeps both ends of a command's output, and more of the end, where failures are reported.
pub fn clip_middle(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let head = text.floor_char_boundary(max_bytes / 4);
    let tail = text.ceil_char_boundary(text.len() - (max_bytes - max_bytes / 4));
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// Joins the lines of `text` and folds its white space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `text` with nothing that a terminal, a workflow's log or the comment job would act on.
pub fn for_terminal(text: &str) -> String {
    let visible = without_controls(text);
    let mut safe = String::with_capacity(visible.len());
    for (index, c) in visible.char_indices() {
        safe.push(c);
        let rest = &visible[index..];
        let is_active = match c {
            '#' => rest.starts_with("##["),
            '<' => rest.strip_prefix("<!--").is_some_and(|comment| starts_with_any_case(comment.trim_start(), "plori")),
            ':' => is_runner_command(&visible[..index], rest),
            _ => false,
        };
        if is_active {
            safe.push(BREAK);
        }
    }
    safe
}

/// Drops colour codes, control characters and the marks that reorder what a reader sees.
fn without_controls(text: &str) -> String {
    let mut visible = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\u{1b}' if chars.next_if_eq(&'[').is_some() => {
                while chars.next_if(|c| c.is_ascii_digit() || matches!(c, ';' | '?')).is_some() {}
                chars.next_if(char::is_ascii_alphabetic);
            }
            '\n' | '\t' => visible.push(c),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {}
            _ if c.is_control() => {}
            _ => visible.push(c),
        }
    }
    visible
}

/// `std::error::Error` is not a command, and must stay fit to paste.
fn is_runner_command(before: &str, rest: &str) -> bool {
    let Some(name) = rest.strip_prefix("::") else { return false };
    !before.ends_with(|c: char| c.is_alphanumeric() || c == '_')
        && RUNNER_COMMANDS
            .iter()
            .any(|command| starts_with_any_case(name, command) && name[command.len()..].starts_with([':', ' ']))
}

fn starts_with_any_case(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}
