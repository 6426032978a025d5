//! Finds what must be covered up in a folder that is shown.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

const FILES: &str = ".bash_history .condarc .env .git-credentials .gitconfig .netrc .npmrc .pgpass .pypirc .yarnrc \
    .yarnrc.yml auth.json auth.toml credentials credentials.json credentials.toml gradle.properties id_ecdsa \
    id_ed25519 id_rsa npmrc pip.conf settings-security.xml settings.xml uv.toml";

const FOLDERS: &str = ".aws .azure .config .docker .git .gnupg .kube .ssh";

/// Credentials files, and sockets and pipes, which stay usable on a read-only mount. `depth` 1 is the folder itself.
pub fn find(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut folders = vec![(folder.to_owned(), depth)];
    while let Some((folder, depth)) = folders.pop().filter(|(_, depth)| *depth > 0) {
        let is_cargo_home = folder.join("registry").is_dir() || folder.ends_with(".cargo");
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let Ok(kind) = entry.file_type() else { continue };
            let name = entry.file_name();
            let among = |names: &str| names.split_whitespace().any(|secret| name == secret);
            let secret_file = kind.is_file() && (among(FILES) || is_cargo_home && among("config config.toml"));
            if secret_file || kind.is_dir() && among(FOLDERS) || kind.is_socket() || kind.is_fifo() {
                found.push(entry.path());
            } else if kind.is_dir() && depth > 1 {
                folders.push((entry.path(), depth - 1));
            }
        }
    }
    found
}
