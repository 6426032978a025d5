//! Definitions and uses of a name: by syntax where we have a grammar, and by text elsewhere.

mod language;
mod outline;
mod outside;

use plori_review::CommitId;
use regex::bytes::Regex;

use crate::search::{self, Hit};
use crate::{Error, Workspace};
use language::Language;
pub use outside::OutsideUse;

/// Words that start a definition, in the languages that we have no grammar for.
const KEYWORDS: &str = "def|defp|defmodule|fn|fun|func|function|sub|proc|class|struct|enum|union|trait|interface|\
                        protocol|module|object|record|type|typedef|define|val|const";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Symbol {
    pub definitions: Vec<Hit>,
    pub uses: Vec<Hit>,
    pub more: bool,
}

impl Workspace {
    /// Up to `limit` definitions and `limit` uses. Names are not resolved, so `Cart::total` finds every `total`.
    pub async fn find_symbol(&self, commit: &CommitId, name: &str, limit: usize) -> Result<Symbol, Error> {
        let name = name.trim().trim_end_matches("()").rsplit(['.', ':']).next().unwrap_or_default();
        if name.is_empty() {
            return Err(Error::BadPattern("the name is empty".into()));
        }
        self.healing(|| self.search_symbol(commit, name, limit)).await
    }

    async fn search_symbol(&self, commit: &CommitId, name: &str, limit: usize) -> Result<Symbol, Error> {
        let word = words(&[name])?;
        let escaped = regex::escape(name);
        let by_keyword = search::regex(&format!(r"(?-u:\b)({KEYWORDS})[ \t]+(self\.)?{escaped}(?-u:\b{{end-half}})"))?;
        let mut files = self.files_in(commit, "").await?;
        // Code comes before documents and data.
        files.sort_by_key(|file| Language::of(&file.path).is_none());
        let mut scan = self.scan(files, &word).await?;
        let mut symbol = Symbol::default();
        while symbol.definitions.len() <= limit
            && let Some((file, content)) = scan.next().await?
        {
            let hits: Vec<_> = search::hits(&file.path, &content, &word).collect();
            let outline = match Language::of(&file.path) {
                // Parsing is slow, and once there are enough uses it can only add definitions.
                Some(language) if symbol.uses.len() > limit && !language.may_define(&hits, name) => continue,
                Some(language) => outline::of(&file.id, language, content).await,
                None => None,
            };
            for hit in hits {
                let (defines, uses) = match &outline {
                    Some(outline) => (outline.defines(name, hit.line), outline.uses(name, hit.line)),
                    None => (by_keyword.is_match(hit.text.as_bytes()), true),
                };
                if defines {
                    symbol.definitions.push(hit);
                } else if uses && symbol.uses.len() <= limit {
                    symbol.uses.push(hit);
                }
            }
        }
        symbol.more = symbol.definitions.len().max(symbol.uses.len()) > limit;
        symbol.definitions.truncate(limit);
        symbol.uses.truncate(limit);
        Ok(symbol)
    }
}

/// Matches any of `names` as a whole word.
fn words(names: &[&str]) -> Result<Regex, Error> {
    let names: Vec<_> = names.iter().map(|name| regex::escape(name)).collect();
    search::regex(&format!(r"(?-u:\b{{start-half}})(?:{})(?-u:\b{{end-half}})", names.join("|")))
}
