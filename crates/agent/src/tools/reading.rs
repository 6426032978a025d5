//! The tools that read from Git objects, and so wait for no checkout.

use std::collections::BTreeMap;

use plori_review::Side;
use plori_review::bundle::shown_path;
use plori_review::text::{clip, count};
use plori_workspace::Hit;
use serde::Deserialize;

use crate::run::Run;

const MAX_LINES: u32 = 500;
const MAX_LINE_BYTES: usize = 1000;
const MAX_OUTPUT_BYTES: usize = 32_000;
const MAX_HITS: usize = 80;
const MAX_ENTRIES: usize = 200;

pub(crate) enum Request {
    File(File),
    Grep(Grep),
    List(List),
    Symbol(Symbol),
}

#[derive(Deserialize)]
pub(crate) struct File {
    path: String,
    start_line: Option<u32>,
    end_line: Option<u32>,
    revision: Option<Revision>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Revision {
    Head,
    Base,
}

#[derive(Deserialize)]
pub(crate) struct Grep {
    pattern: String,
    path: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct List {
    path: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Symbol {
    name: String,
}

impl Request {
    pub async fn answer(&self, run: &Run) -> Result<String, String> {
        let (workspace, head) = (&run.workspace, &run.job.request.head_sha);
        let answer = match self {
            Self::File(file) => return read_file(run, file).await,
            Self::Grep(Grep { pattern, path }) => {
                let matches = workspace.grep(head, pattern, path.as_deref(), MAX_HITS).await;
                matches.map(|matches| match matches.hits.is_empty() {
                    true => "No matches.".into(),
                    false => hit_list(&matches.hits, matches.more),
                })
            }
            Self::List(List { path }) => match workspace.list(head, path.as_deref()).await {
                Ok(paths) if paths.is_empty() => return Err("The head has no files there.".into()),
                listed => listed.map(|paths| file_list(&paths)),
            },
            Self::Symbol(Symbol { name }) => workspace.find_symbol(head, name, MAX_HITS).await.map(|symbol| {
                format!(
                    "Definitions:\n{}Uses:\n{}",
                    hit_list(&symbol.definitions, false),
                    hit_list(&symbol.uses, symbol.more)
                )
            }),
        };
        answer.map_err(|error| error.to_string())
    }
}

async fn read_file(run: &Run, file: &File) -> Result<String, String> {
    let side = if file.revision == Some(Revision::Base) { Side::Old } else { Side::New };
    let source = run.source(&file.path, side).await.map_err(|failure| failure.message)?;
    let source =
        source.ok_or("That revision has no regular file at that path. Paths start at the repository's root.")?;
    if source.is_binary() {
        return Err("That is a binary file.".into());
    }
    let (start, total) = (file.start_line.unwrap_or(1).max(1), source.line_count());
    if start > total {
        let length = format!("The file has {}.", count(total as usize, "line"));
        return if total == 0 { Ok(length) } else { Err(length) };
    }
    let wanted_end = file.end_line.filter(|end| *end >= start).unwrap_or(total).min(total);
    let mut text = String::new();
    for (number, line) in source.numbered(start..=wanted_end) {
        if number - start == MAX_LINES || text.len() + MAX_LINE_BYTES > MAX_OUTPUT_BYTES {
            text += &format!("[The file has {total} lines. Continue with start_line {number}.]\n");
            break;
        }
        text += &format!("{number} {}\n", clip(line, MAX_LINE_BYTES));
    }
    Ok(text)
}

fn hit_list(hits: &[Hit], more: bool) -> String {
    let mut text: String =
        hits.iter().map(|hit| format!("{}:{}: {}\n", shown_path(&hit.path), hit.line, hit.text.trim())).collect();
    if hits.is_empty() {
        text += "none\n";
    }
    if more {
        text += "[There are more. Narrow the search with grep and a path.]\n";
    }
    text
}

/// Every path if they are few, and otherwise one level below their common folder, with counts.
fn file_list(paths: &[String]) -> String {
    if paths.len() <= MAX_ENTRIES {
        return paths.iter().map(|path| format!("{}\n", shown_path(path))).collect();
    }
    let shared =
        plori_review::folders_above(&paths[0]).filter(|folder| paths.iter().all(|path| path.starts_with(folder)));
    let depth = shared.last().map_or(0, str::len);
    let mut entries = BTreeMap::<&str, usize>::new();
    for path in paths {
        let end = path[depth..].find('/').map_or(path.len(), |slash| depth + slash + 1);
        *entries.entry(&path[..end]).or_default() += 1;
    }
    let line = |(entry, files): (&&str, &usize)| match entry.ends_with('/') {
        true => format!("{} ({})\n", shown_path(entry), count(*files, "file")),
        false => format!("{}\n", shown_path(entry)),
    };
    let mut text: String = entries.iter().take(MAX_ENTRIES).map(line).collect();
    if entries.len() > MAX_ENTRIES {
        text += &format!("[and {} more]\n", entries.len() - MAX_ENTRIES);
    }
    text
}
