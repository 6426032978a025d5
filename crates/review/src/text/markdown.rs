//! Markdown that cannot ping anyone, load anything, hide anything or break out of its place.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd, TextMergeStream};

use super::{BREAK, for_terminal, one_line};

/// Parses `source` and writes it again with only paragraphs, flat lists, emphasis and code.
pub fn safe_markdown(source: &str) -> String {
    let source = for_terminal(source);
    let mut writer = Writer::default();
    TextMergeStream::new(Parser::new(&source)).for_each(|event| writer.write(event));
    writer.flush_prose();
    for_terminal(writer.out.trim())
}

/// One line of text that Markdown shows as it is.
pub fn plain(text: &str) -> String {
    let mut out = String::new();
    escape(&one_line(&for_terminal(text)), &mut out);
    out
}

pub fn code_span(code: &str) -> String {
    let code = for_terminal(code).replace('\n', " ");
    let fence = "`".repeat(longest_backtick_run(&code) + 1);
    let padding = if code.is_empty() || code.starts_with('`') || code.ends_with('`') { " " } else { "" };
    format!("{fence}{padding}{code}{padding}{fence}")
}

pub fn code_block(language: &str, code: &str) -> String {
    let code = for_terminal(code);
    let fence = "`".repeat(longest_backtick_run(&code).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", code.strip_suffix('\n').unwrap_or(&code))
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[derive(Default)]
struct Writer {
    out: String,
    /// Text is escaped in whole runs, since what needs escaping depends on its neighbours.
    prose: String,
    /// The language and text of the code block being read.
    block: Option<(String, String)>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    link_targets: Vec<String>,
    at_item_start: bool,
}

impl Writer {
    fn write(&mut self, event: Event<'_>) {
        let at_item_start = std::mem::take(&mut self.at_item_start);
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.block {
                Some((_, code)) => code.push_str(&text),
                None => self.prose.push_str(&text),
            },
            Event::Code(code) => self.push_code(&code),
            Event::SoftBreak | Event::HardBreak => self.prose.push('\n'),
            Event::Start(Tag::CodeBlock(kind)) => self.block = Some((language_of(&kind), String::new())),
            Event::End(TagEnd::CodeBlock) => {
                let (language, code) = self.block.take().unwrap_or_default();
                self.end_lines(2);
                self.out += &code_block(&language, &code);
                self.end_lines(2);
            }
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => self.push_markup("*"),
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => self.push_markup("**"),
            Event::Start(Tag::Link { dest_url, .. }) => self.link_targets.push(dest_url.into_string()),
            Event::End(TagEnd::Link) => {
                if let Some(target) = self.link_targets.pop().filter(|target| !self.prose.ends_with(target)) {
                    self.prose.push(' ');
                    self.push_code(&target);
                }
            }
            Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => {}
            Event::Start(Tag::List(first)) => self.lists.push(first),
            Event::Start(Tag::Item) => self.start_item(),
            Event::End(TagEnd::Item) => self.end_lines(1),
            Event::End(TagEnd::List(_)) => {
                self.lists.pop();
                self.end_lines(2);
            }
            Event::Start(Tag::Paragraph) if at_item_start => {}
            _ => self.end_lines(2),
        }
    }

    fn start_item(&mut self) {
        self.end_lines(1);
        match self.lists.last_mut() {
            Some(Some(number)) => {
                self.out += &format!("{number}. ");
                *number += 1;
            }
            _ => self.out += "- ",
        }
        self.at_item_start = true;
    }

    fn push_code(&mut self, code: &str) {
        self.flush_prose();
        // GitHub's autolinks run to the next space, and would swallow the backtick that keeps the code inert.
        let word = self.out.rsplit([' ', '\n']).next().unwrap_or_default().to_ascii_lowercase();
        if word.ends_with('`') || word.contains("://") || word.contains("www.") {
            self.out.push(' ');
        }
        self.out += &code_span(code);
    }

    fn push_markup(&mut self, markup: &str) {
        self.flush_prose();
        self.out += markup;
    }

    fn end_lines(&mut self, line_ends: usize) {
        self.flush_prose();
        let present = self.out.bytes().rev().take(line_ends).take_while(|byte| *byte == b'\n').count();
        self.out += &"\n".repeat(line_ends - present);
    }

    fn flush_prose(&mut self) {
        let prose = for_terminal(&std::mem::take(&mut self.prose));
        for (index, line) in prose.split('\n').enumerate() {
            if index > 0 {
                self.out.push('\n');
            }
            let starts_line = self.out.is_empty() || self.out.ends_with('\n');
            escape(if starts_line { line.trim_start() } else { line }, &mut self.out);
        }
    }
}

/// GitHub runs some languages: it offers a `suggestion` as a commit, and draws the others.
fn language_of(kind: &CodeBlockKind<'_>) -> String {
    let CodeBlockKind::Fenced(info) = kind else { return String::new() };
    let language = info.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
    let is_active =
        ["suggestion", "mermaid", "math", "geojson", "topojson", "stl"].iter().any(|name| language.contains(name));
    let is_name = language.chars().all(|c| c.is_ascii_alphanumeric() || "+-#".contains(c));
    if is_name && !is_active { language } else { String::new() }
}

/// Escapes only what could take effect, so that the source stays readable in a terminal too.
fn escape(line: &str, out: &mut String) {
    let mut previous: Option<char> = None;
    let mut at_start = true;
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        let next = chars.peek().copied();
        let between = |test: fn(char) -> bool| previous.is_some_and(test) && next.is_some_and(test);
        let needs_backslash = match c {
            '\\' | '`' | '~' | '|' => true,
            '*' => at_start || !between(char::is_whitespace),
            '_' => !between(char::is_alphanumeric),
            '#' | '-' | '+' | '>' | '=' => at_start,
            '(' => previous == Some(']'),
            ':' => previous == Some(']') || (at_start && next == Some('-')),
            '$' => !next.is_some_and(|next| next.is_ascii_digit()),
            _ => false,
        };
        match c {
            '<' if !matches!(next, Some(' ' | '=')) => out.push_str("&lt;"),
            '&' if !matches!(next, Some(' ' | '&')) => out.push_str("&amp;"),
            _ if needs_backslash => out.extend(['\\', c]),
            _ => out.push(c),
        }
        if c == '@' || (c == '#' && next.is_some_and(|next| next.is_ascii_digit())) {
            out.push(BREAK);
        }
        at_start &= c.is_whitespace();
        previous = Some(c);
    }
}
