//! Lists the Action's files for `plori init --ghes`, which copies them into a repository.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let action = Path::new("../../action").canonicalize()?;
    let mut files = Vec::new();
    for part in ["action.yml", "package.json", "src"] {
        println!("cargo::rerun-if-changed=../../action/{part}");
        collect(action.join(part), &mut files)?;
    }
    files.sort();
    let entries =
        files.iter().map(|file| format!("({:?}, include_str!({file:?})),", file.strip_prefix(&action).unwrap()));
    let list = format!("&[{}]", entries.collect::<String>());
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap()).join("action_files.rs"), list)
}

fn collect(path: PathBuf, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| collect(entry?.path(), files));
    }
    files.push(path);
    Ok(())
}
