//! A file as numbered lines.

use std::ops::RangeInclusive;

/// Line numbers, counted from 1.
pub type Lines = RangeInclusive<u32>;

/// Git's own test.
pub fn is_binary(content: &[u8]) -> bool {
    memchr::memchr(0, &content[..content.len().min(8000)]).is_some()
}

pub struct Source {
    bytes: Vec<u8>,
    lines: Vec<String>,
}

impl Source {
    pub fn new(bytes: Vec<u8>) -> Self {
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::to_owned).collect();
        Self { bytes, lines }
    }

    pub fn is_binary(&self) -> bool {
        is_binary(&self.bytes)
    }

    pub fn line_count(&self) -> u32 {
        self.lines.len() as u32
    }

    /// Empty past either end of the file.
    pub fn line(&self, number: u32) -> &str {
        number.checked_sub(1).and_then(|index| self.lines.get(index as usize)).map_or("", String::as_str)
    }

    /// Those of `lines` that exist, with their numbers.
    pub fn numbered(&self, lines: Lines) -> impl Iterator<Item = (u32, &str)> {
        (*lines.start().max(&1)..=self.line_count().min(*lines.end())).map(|number| (number, self.line(number)))
    }

    pub fn text(&self, lines: Lines) -> String {
        self.numbered(lines).map(|(_, text)| text).collect::<Vec<_>>().join("\n")
    }

    /// The file with `lines` replaced. Its line ends, byte order mark and other bytes stay as they are.
    pub fn with_replacement(&self, lines: Lines, replacement: &str) -> Vec<u8> {
        let body = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes);
        let raw: Vec<&[u8]> = body.split_inclusive(|byte| *byte == b'\n').collect();
        let end = raw.len().min(*lines.end() as usize);
        let start = end.min((*lines.start() as usize).saturating_sub(1));
        let mut patched = self.bytes[..self.bytes.len() - body.len()].to_vec();
        patched.extend(raw[..start].concat());
        let line_end = self.line_end(*lines.start());
        patched.extend(replacement.lines().collect::<Vec<_>>().join(line_end).bytes());
        if raw[..end].last().is_some_and(|last| last.ends_with(b"\n")) {
            patched.extend(line_end.bytes());
        }
        patched.extend(raw[end..].concat());
        patched
    }

    /// How line `number` ends, or the line above it if it is a last line with no end.
    pub fn line_end(&self, number: u32) -> &'static str {
        let ends = memchr::memchr_iter(b'\n', &self.bytes).take(number as usize);
        if ends.last().is_some_and(|index| self.bytes[..index].ends_with(b"\r")) { "\r\n" } else { "\n" }
    }
}
