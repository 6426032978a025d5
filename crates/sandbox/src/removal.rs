//! Deletes what a command wrote.

use std::io;
use std::path::Path;
use std::process::Command;

/// Removes a folder without following its links, however deep it is and whatever its permissions. It blocks.
///
/// The standard library's version recurses on the stack and gives up on read-only folders, which Go's module cache is.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let run = |program: &str, flags: &[&str]| Command::new(program).env_clear().args(flags).arg(path).output();
    if run("/bin/rm", &["-rf", "--"])?.status.success() {
        return Ok(());
    }
    run("/bin/chmod", &["-R", "--", "u+rwx"])?;
    let second = run("/bin/rm", &["-rf", "--"])?;
    if second.status.success() {
        return Ok(());
    }
    Err(io::Error::other(String::from_utf8_lossy(&second.stderr).lines().next().unwrap_or("rm failed").to_owned()))
}
