//! Folders and files, read from tree objects. No link is ever followed, and no path is ever given to Git.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Mirror, ObjectId};
use crate::pool::locked;
use crate::{Error, paths};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    /// Within a tree, just the name.
    pub path: String,
    pub kind: Kind,
    pub id: ObjectId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Folder,
    Link,
    Submodule,
}

impl Kind {
    pub fn of_mode(mode: &[u8]) -> Option<Self> {
        match u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()? & 0o170000 {
            0o100000 => Some(Self::File),
            0o040000 => Some(Self::Folder),
            0o120000 => Some(Self::Link),
            0o160000 => Some(Self::Submodule),
            _ => None,
        }
    }
}

impl Mirror {
    /// What `path` names below the tree `root`.
    pub async fn entry(&self, root: &ObjectId, path: &str) -> Result<Option<Entry>, Error> {
        let mut entry = Entry { path: String::new(), kind: Kind::Folder, id: root.clone() };
        for name in paths::names(path).collect::<Vec<_>>() {
            if entry.kind != Kind::Folder {
                return Ok(None);
            }
            let tree = self.trees(&[entry.id]).await?.remove(0);
            let Ok(place) = tree.binary_search_by(|entry| entry.path.as_str().cmp(name)) else { return Ok(None) };
            entry = Entry { path: paths::join(&entry.path, name), ..tree[place].clone() };
        }
        Ok(Some(entry))
    }

    /// Everything but folders at or below `top`, sorted by path. A few small trees can name billions of files, so
    /// `limit` counts entries, and bounds their paths' bytes too.
    pub async fn walk(&self, top: Entry, limit: usize) -> Result<Vec<Entry>, Error> {
        let (mut folders, mut files): (Vec<_>, Vec<_>) = [top].into_iter().partition(|top| top.kind == Kind::Folder);
        let (mut count, mut bytes) = (0, 0);
        while !folders.is_empty() {
            let level = folders.split_off(folders.len().saturating_sub(2048));
            let trees = self.trees(&level.iter().map(|folder| folder.id.clone()).collect::<Vec<_>>()).await?;
            for (folder, tree) in level.iter().zip(trees) {
                for entry in tree.iter() {
                    let path = paths::join(&folder.path, &entry.path);
                    (count, bytes) = (count + 1, bytes + path.len());
                    if count > limit || bytes / 256 > limit {
                        return Err(Error::TooLarge(format!("The commit is over the limit of {limit} files.")));
                    }
                    let list = if entry.kind == Kind::Folder { &mut folders } else { &mut files };
                    list.push(Entry { path, kind: entry.kind, id: entry.id.clone() });
                }
            }
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    async fn trees(&self, ids: &[ObjectId]) -> Result<Vec<Arc<[Entry]>>, Error> {
        let (mut known, mut unknown) = (HashMap::new(), HashSet::new());
        {
            let cache = locked(&self.cache);
            for id in ids {
                match cache.trees.get(id) {
                    Some(tree) => known.extend([(id.clone(), tree.clone())]),
                    None => unknown.extend([id.clone()]),
                }
            }
        }
        let unknown: Vec<_> = unknown.into_iter().collect();
        for (id, content) in unknown.iter().zip(self.contents(&unknown).await?) {
            let tree: Arc<[Entry]> = parse(&content, id.len() / 2)?.into();
            locked(&self.cache).make_room(tree.len()).trees.insert(id.clone(), tree.clone());
            known.insert(id.clone(), tree);
        }
        Ok(ids.iter().map(|id| known[id].clone()).collect())
    }
}

/// A tree object's entries, sorted by name.
fn parse(mut tree: &[u8], id_bytes: usize) -> Result<Vec<Entry>, Error> {
    let mut entries = Vec::new();
    while !tree.is_empty() {
        let entry = next_entry(&mut tree, id_bytes).ok_or_else(|| Error::Damaged("a tree is malformed".into()))?;
        paths::check_name(&entry.path)?;
        entries.push(entry);
    }
    entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    match entries.windows(2).find(|pair| pair[0].path == pair[1].path) {
        Some(twins) => Err(paths::malformed(&twins[0].path)),
        None => Ok(entries),
    }
}

fn next_entry(tree: &mut &[u8], id_bytes: usize) -> Option<Entry> {
    let (label, rest) = tree.split_at(memchr::memchr(0, tree)?);
    let (mode, name) = label.split_at(memchr::memchr(b' ', label)?);
    let (id, rest) = rest[1..].split_at_checked(id_bytes)?;
    *tree = rest;
    Some(Entry { path: paths::decode(&name[1..]), kind: Kind::of_mode(mode)?, id: hex::encode(id).into() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_tree_yields_a_name_that_leaves_its_folder(
            tree in prop::string::bytes_regex(r"(?-u)((100644|40000|120000|9) (\.|/|a|\xff|\.git){0,2}\x00[a\x00 ]{2,3}){1,3}").unwrap()
        ) {
            for entry in parse(&tree, 2).unwrap_or_default() {
                prop_assert!(!["", ".", "..", ".git"].contains(&entry.path.as_str()) && !entry.path.contains('/'));
            }
        }
    }
}
