//! The names that one blob defines and uses.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::language::{Language, Role};
use crate::mirror::ObjectId;
use crate::pool::locked;

/// Larger files are generated, and are searched as text.
const SOURCE_BYTES: usize = 1 << 20;
const PARSE_TIME: Duration = Duration::from_secs(10);
const GENERATION_BYTES: usize = 16 << 20;

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

#[derive(Default)]
pub(super) struct Outline {
    /// Outer ones come before those inside them.
    pub definitions: Vec<Definition>,
    /// The line and hash of every other identifier, sorted. Comments and strings hold none.
    uses: Vec<(u32, u32)>,
}

pub(super) struct Definition {
    pub name: String,
    line: u32,
    pub lines: RangeInclusive<u32>,
}

type Key = (ObjectId, Language);

/// When the young generation is full it becomes the old one, so outlines that are still in use survive.
#[derive(Default)]
struct Cache {
    young: HashMap<Key, Arc<Outline>>,
    old: HashMap<Key, Arc<Outline>>,
    young_bytes: usize,
}

impl Cache {
    fn get(&mut self, key: &Key) -> Option<Arc<Outline>> {
        if let Some(outline) = self.old.remove(key) {
            self.insert(key.clone(), outline);
        }
        self.young.get(key).cloned()
    }

    fn insert(&mut self, key: Key, outline: Arc<Outline>) {
        if self.young_bytes > GENERATION_BYTES {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += 200 + 8 * outline.uses.len() + 64 * outline.definitions.len();
        self.young.insert(key, outline);
    }
}

/// None if the blob is too large or too slow to parse.
pub(super) async fn of(blob: &ObjectId, language: Language, source: Vec<u8>) -> Option<Arc<Outline>> {
    let key = (blob.clone(), language);
    if let Some(outline) = locked(&CACHE).get(&key) {
        return Some(outline);
    }
    let parse = move || parse(language, &source).map(|tree| Outline::new(language, &tree, &source));
    let outline = Arc::new(tokio::task::spawn_blocking(parse).await.ok()??);
    locked(&CACHE).insert(key, outline.clone());
    Some(outline)
}

fn parse(language: Language, source: &[u8]) -> Option<Tree> {
    if source.len() > SOURCE_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).ok()?;
    let start = Instant::now();
    let mut in_time =
        |_: &ParseState| if start.elapsed() < PARSE_TIME { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    parser.parse_with_options(&mut |offset, _| source.get(offset..).unwrap_or_default(), None, Some(options))
}

impl Outline {
    fn new(language: Language, tree: &Tree, source: &[u8]) -> Self {
        let mut outline = Self::default();
        let mut roles = HashMap::new();
        // Each ancestor, with its role and whether it is, or is inside, a function.
        let mut ancestors: Vec<(Node, Option<Role>, bool)> = Vec::new();
        let mut cursor = tree.walk();
        loop {
            let node = cursor.node();
            if cursor.goto_first_child() {
                let role = *roles.entry(node.kind_id()).or_insert_with(|| language.role(node.kind()));
                let is_local = role == Some(Role::Function) || ancestors.last().is_some_and(|parent| parent.2);
                ancestors.push((node, role, is_local));
                continue;
            }
            if node.is_named() && node.kind().contains("identifier") {
                let name = String::from_utf8_lossy(&source[node.byte_range()]);
                let line = *lines(node).start();
                match ancestors.last() {
                    Some(&(parent, Some(role), is_local))
                        if !(role == Role::Value && is_local)
                            && matches!(cursor.field_name(), Some("name" | "left" | "property")) =>
                    {
                        outline.definitions.push(Definition { name: name.into_owned(), line, lines: lines(parent) });
                    }
                    _ => outline.uses.push((line, hash(&name))),
                }
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    outline.uses.sort_unstable();
                    return outline;
                }
                ancestors.pop();
            }
        }
    }

    pub fn defines(&self, name: &str, line: u32) -> bool {
        let on_line = self.definitions[self.definitions.partition_point(|definition| definition.line < line)..].iter();
        on_line.take_while(|definition| definition.line == line).any(|definition| definition.name == name)
    }

    pub fn uses(&self, name: &str, line: u32) -> bool {
        self.uses.binary_search(&(line, hash(name))).is_ok()
    }
}

fn lines(node: Node) -> RangeInclusive<u32> {
    node.start_position().row as u32 + 1..=node.end_position().row as u32 + 1
}

fn hash(name: &str) -> u32 {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    hasher.finish() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_blob_is_parsed_once_for_each_language() {
        let blob: ObjectId = "cached".into();
        let first = of(&blob, Language::Python, b"def total(): pass".to_vec()).await.unwrap();
        let again = of(&blob, Language::Python, Vec::new()).await.unwrap();
        let other = of(&blob, Language::Go, Vec::new()).await.unwrap();
        assert!(Arc::ptr_eq(&first, &again) && again.defines("total", 1) && !other.defines("total", 1));
    }
}
