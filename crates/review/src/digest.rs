use sha2::{Digest, Sha256};

use crate::diff::FileDiff;

/// 128 bits in hex. Each part is hashed with its length, so that parts cannot run together.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..16])
}

/// Leaves out line numbers, which a rebase changes, and keeps context, so that moving a line counts as a change.
pub fn patch_digest(diff: &FileDiff) -> String {
    let lines = diff.hunks().iter().flat_map(|hunk| &hunk.lines).flat_map(|line| {
        let sign = match line.sign() {
            '+' => "+",
            '-' => "-",
            _ => " ",
        };
        [sign, line.text.as_str()]
    });
    digest([diff.file.old_path().unwrap_or_default()].into_iter().chain(lines))
}
