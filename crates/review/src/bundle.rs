//! Numbers the diff for the model, and groups it into bundles that each fit one request. Nothing is clipped.

use std::borrow::Cow;
use std::fmt::Write;

use crate::diff::{FileDiff, Line, Status};

/// A file's patch, or a run of its lines when the whole does not fit.
#[derive(Debug, Clone)]
pub struct Part<'a> {
    pub diff: &'a FileDiff,
    /// Each hunk's heading and the lines of it that this part holds.
    spans: Vec<(&'a str, &'a [Line])>,
    is_whole: bool,
    size: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Bundle<'a> {
    pub parts: Vec<Part<'a>>,
}

/// Packs in path order, and starts a new bundle rather than split a folder that would fit in one.
/// A bundle is larger than `capacity` only if a single line is.
pub fn pack<'a>(parts: Vec<Part<'a>>, capacity: usize) -> Vec<Bundle<'a>> {
    let mut parts: Vec<Part<'a>> = parts.into_iter().flat_map(|part| part.split_to_fit(capacity)).collect();
    parts.sort_by_key(|part| part.folder());
    let mut bundles: Vec<Bundle<'a>> = Vec::new();
    let mut free = 0;
    for folder in parts.chunk_by(|a, b| a.folder() == b.folder()) {
        let folder_size: usize = folder.iter().map(|part| part.size).sum();
        if folder_size > free && folder_size <= capacity {
            free = 0;
        }
        for part in folder {
            match bundles.last_mut().filter(|_| part.size <= free) {
                Some(bundle) => bundle.parts.push(part.clone()),
                None => {
                    bundles.push(Bundle { parts: vec![part.clone()] });
                    free = capacity;
                }
            }
            free = free.saturating_sub(part.size);
        }
    }
    bundles
}

impl<'a> Bundle<'a> {
    /// Takes, in order, each part that still fits. Also gives the paths of those that did not.
    pub fn fill(parts: impl IntoIterator<Item = Part<'a>>, mut free: usize) -> (Self, Vec<&'a str>) {
        let (mut bundle, mut left_out) = (Self::default(), Vec::new());
        for part in parts {
            if part.size <= free {
                free -= part.size;
                bundle.parts.push(part);
            } else {
                left_out.push(part.diff.file.path.as_str());
            }
        }
        left_out.dedup();
        (bundle, left_out)
    }

    /// Bytes that it takes in a JSON request, at most.
    pub fn size(&self) -> usize {
        self.parts.iter().map(|part| part.size).sum()
    }

    pub fn render(&self) -> String {
        let mut text = String::with_capacity(self.size());
        self.parts.iter().for_each(|part| part.write(&mut text));
        text
    }
}

impl<'a> Part<'a> {
    pub fn whole(diff: &'a FileDiff) -> Self {
        let spans = diff.hunks().iter().map(|hunk| (hunk.heading.as_str(), hunk.lines.as_slice())).collect();
        Self::new(diff, spans, true)
    }

    fn new(diff: &'a FileDiff, spans: Vec<(&'a str, &'a [Line])>, is_whole: bool) -> Self {
        let span_size =
            |(heading, lines): &(&str, &[Line])| heading_size(heading) + lines.iter().map(line_size).sum::<usize>();
        let size = header_size(diff) + spans.iter().map(span_size).sum::<usize>();
        Self { diff, spans, is_whole, size }
    }

    pub fn lines(&self) -> impl Iterator<Item = &'a Line> {
        self.spans.iter().flat_map(|(_, lines)| *lines)
    }

    fn folder(&self) -> &'a str {
        self.diff.file.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// Cuts between hunks where it can, and between lines where a hunk is too large by itself.
    pub fn split_to_fit(self, capacity: usize) -> Vec<Self> {
        if self.size <= capacity {
            return vec![self];
        }
        let room = capacity.saturating_sub(header_size(self.diff));
        let mut pieces: Vec<Vec<(&str, &[Line])>> = Vec::new();
        let mut free = 0;
        for (heading, mut lines) in self.spans {
            while !lines.is_empty() {
                let (mut size, mut taken) = (heading_size(heading) + line_size(&lines[0]), 1);
                while let Some(next) = lines.get(taken).map(line_size).filter(|next| size + next <= room) {
                    size += next;
                    taken += 1;
                }
                let span = (heading, &lines[..taken]);
                match pieces.last_mut().filter(|_| size <= free) {
                    Some(piece) => piece.push(span),
                    None => {
                        pieces.push(vec![span]);
                        free = room;
                    }
                }
                free = free.saturating_sub(size);
                lines = &lines[taken..];
            }
        }
        pieces.into_iter().map(|spans| Self::new(self.diff, spans, false)).collect()
    }

    fn write(&self, text: &mut String) {
        let status = match &self.diff.file.status {
            Status::Added => " (added)".into(),
            Status::Deleted => " (deleted)".into(),
            Status::Modified => String::new(),
            Status::Renamed { from } => format!(" (renamed from {})", shown_path(from)),
        };
        let extent = if self.is_whole { "" } else { " (part of its diff)" };
        let _ = writeln!(text, "=== {}{status}{extent}", shown_path(&self.diff.file.path));
        for (heading, lines) in &self.spans {
            let _ = writeln!(text, "{}", format!("@@ {heading}").trim_end());
            for line in *lines {
                let _ = writeln!(text, "{} {}{}", shown_number(line), line.sign(), line.text);
            }
        }
    }
}

/// A path on one line, so that a file's name cannot pass for more of the prompt.
pub fn shown_path(path: &str) -> Cow<'_, str> {
    if path.contains(char::is_control) { serde_json::Value::from(path).to_string().into() } else { path.into() }
}

fn shown_number(line: &Line) -> u32 {
    line.new.or(line.old).unwrap_or_default()
}

fn header_size(diff: &FileDiff) -> usize {
    let old_path = diff.file.old_path().filter(|old| *old != diff.file.path).unwrap_or_default();
    json_size(&shown_path(&diff.file.path))
        + json_size(&shown_path(old_path))
        + "===  (renamed from ) (part of its diff)\\n".len()
}

fn heading_size(heading: &str) -> usize {
    json_size(heading) + "@@ \\n".len()
}

fn line_size(line: &Line) -> usize {
    shown_number(line).max(1).ilog10() as usize + 1 + json_size(&line.text) + " +\\n".len()
}

/// Bytes that `text` takes inside a JSON string.
pub fn json_size(text: &str) -> usize {
    let size = |byte: u8| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..b' ' => 6,
        _ => 1,
    };
    text.bytes().map(size).sum()
}
