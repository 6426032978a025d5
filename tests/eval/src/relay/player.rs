//! The model's side of a relay.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{ENDED, POLL, reply_file, request_file, text, write_whole};

/// A file that names a conversation's player, who is the only one to know its earlier turns.
const PLAYER: &str = "player";
/// Terminals that models use clip what is longer.
const LONGEST_PRINT: usize = 28_000;

#[derive(clap::Args)]
pub struct Player {
    #[arg(long, value_name = "DIR", env = "RELAY")]
    pub relay: PathBuf,
    /// The conversations to take. Give the two roles to different players, as a judge is meant to come fresh
    #[arg(long, env = "RELAY_ROLE")]
    pub role: Role,
    /// Any word that no other player uses
    #[arg(long, env = "RELAY_PLAYER")]
    pub name: String,
    /// Seconds to wait for a request
    #[arg(long, default_value_t = 540)]
    pub wait: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Role {
    Review,
    Judge,
}

impl Player {
    /// The next request of this player's own conversations or, if none of them is due one, of a new conversation.
    pub fn next(&self) -> Result<String> {
        let give_up = Instant::now() + Duration::from_secs(self.wait);
        loop {
            let (own, others): (Vec<_>, Vec<_>) =
                self.open_conversations()?.into_iter().partition(|folder| self.owns(folder));
            if let Some((folder, turn)) = own.iter().find_map(|folder| Some((folder, unanswered_turn(folder)?))) {
                return present(folder, turn);
            }
            if !own.iter().any(|folder| awaits_results(folder))
                && let Some(folder) =
                    others.iter().find(|folder| unanswered_turn(folder) == Some(1) && self.claim(folder))
            {
                return present(folder, 1);
            }
            if self.relay.join(ENDED).exists() {
                return Ok("FINISHED: there will be no more requests.".into());
            }
            if Instant::now() >= give_up {
                return Ok("WAITING: no request yet. Run `next` again.".into());
            }
            std::thread::sleep(POLL);
        }
    }

    pub fn reply(&self, conversation: &str, reply: &str) -> Result<()> {
        let folder = self.relay.join(conversation);
        ensure!(self.owns(&folder), "{conversation} is not one of your conversations");
        let turn = unanswered_turn(&folder).context("that conversation has no request to answer; run `next`")?;
        ensure!(!reply.trim().is_empty(), "nothing was sent: give the reply on standard input");
        text::parse_reply(reply).context("nothing was sent; correct the reply and send it again")?;
        write_whole(&reply_file(&folder, turn), reply)
    }

    fn open_conversations(&self) -> Result<Vec<PathBuf>> {
        let prefix = match self.role {
            Role::Review => "review-",
            Role::Judge => "judge-",
        };
        let entries = fs::read_dir(&self.relay).with_context(|| format!("cannot read {}", self.relay.display()))?;
        let of_role = entries.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
        Ok(of_role.map(|entry| entry.path()).filter(|folder| !folder.join(ENDED).exists()).collect())
    }

    fn owns(&self, folder: &Path) -> bool {
        fs::read_to_string(folder.join(PLAYER)).is_ok_and(|name| name == self.name)
    }

    fn claim(&self, folder: &Path) -> bool {
        fs::File::create_new(folder.join(PLAYER)).and_then(|mut file| file.write_all(self.name.as_bytes())).is_ok()
    }
}

fn replies(folder: &Path) -> usize {
    (1..).take_while(|turn| reply_file(folder, *turn).exists()).count()
}

fn unanswered_turn(folder: &Path) -> Option<usize> {
    Some(replies(folder) + 1).filter(|turn| request_file(folder, *turn).exists())
}

/// Whether the last reply was a step on the way. The wait is bounded, as compaction abandons a conversation.
fn awaits_results(folder: &Path) -> bool {
    let last = reply_file(folder, replies(folder));
    let age = fs::metadata(&last).and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    let reply = fs::read_to_string(last).unwrap_or_default();
    let calls = text::parse_reply(&reply).map(|(_, calls)| calls).unwrap_or_default();
    let is_final = calls.is_empty() || calls.iter().any(|(name, _)| name.starts_with("submit_"));
    !is_final && age.is_some_and(|age| age < Duration::from_secs(30))
}

fn present(folder: &Path, turn: usize) -> Result<String> {
    let (name, file) = (folder.file_name().unwrap_or_default().display(), request_file(folder, turn));
    let mut request = fs::read_to_string(&file)?;
    if request.len() > LONGEST_PRINT {
        let shown = request.floor_char_boundary(LONGEST_PRINT);
        let rest = format!(
            "\n[{} more bytes. Read them first: tail -c +{} {}]\n",
            request.len() - shown,
            shown + 1,
            file.display()
        );
        request.replace_range(shown.., &rest);
    }
    Ok(format!("CONVERSATION {name} REQUEST {turn}\n\n{request}END OF REQUEST {turn} OF {name}"))
}
