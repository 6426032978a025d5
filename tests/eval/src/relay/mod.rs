//! A model endpoint made of files, so that a model with no API can answer.
//!
//! Each conversation is a folder, `<role>-<random id>`, of `request-N.txt` and `reply-N.txt`. Nothing in the relay
//! names a case or its kind.

mod player;
mod text;

use std::collections::BTreeSet;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use plori_testkit::model::{ModelCall, ModelReply, ScriptedModel};

pub use player::Player;

const POLL: Duration = Duration::from_millis(200);
/// In the relay or a conversation: no more requests will come.
const ENDED: &str = "ended";

pub struct Relay {
    folder: PathBuf,
}

/// One review's endpoint.
pub struct Line {
    pub model: ScriptedModel,
    folder: PathBuf,
    conversations: Arc<Mutex<BTreeSet<String>>>,
}

impl Relay {
    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        // An interrupted run leaves requests that nobody waits on.
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_dir() {
                fs::write(path.join(ENDED), "")?
            } else if path.ends_with(ENDED) {
                fs::remove_file(path)?
            }
        }
        Ok(Self { folder: folder.to_owned() })
    }

    pub fn line(&self) -> Line {
        let conversations = Arc::new(Mutex::new(BTreeSet::new()));
        let (folder, seen, hasher) = (self.folder.clone(), conversations.clone(), RandomState::new());
        let model = ScriptedModel::start(move |call| {
            let role = if call.is_judge() { "judge" } else { "review" };
            let name = format!("{role}-{:08x}", hasher.hash_one((&call.system, &call.messages[0])) as u32);
            seen.lock().unwrap().insert(name.clone());
            exchange(&folder.join(name), call)
                .unwrap_or_else(|error| ModelReply::error(400, &format!("relay: {error:#}")))
        });
        Line { model, folder: self.folder.clone(), conversations }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Err(error) = fs::write(self.folder.join(ENDED), "") {
            eprintln!("cannot tell the players that the run is over: {error}");
        }
    }
}

impl Line {
    /// Ends its conversations, and gives their names.
    pub fn close(self) -> Result<Vec<String>> {
        let names = Vec::from_iter(self.conversations.lock().unwrap().clone());
        names.iter().try_for_each(|name| fs::write(self.folder.join(name).join(ENDED), ""))?;
        Ok(names)
    }
}

fn exchange(conversation: &Path, call: &ModelCall) -> Result<ModelReply> {
    let turn = call.turn() + 1;
    fs::create_dir_all(conversation)?;
    write_whole(&request_file(conversation, turn), &text::request(call))?;
    while !conversation.join(ENDED).exists() {
        if let Ok(reply) = fs::read_to_string(reply_file(conversation, turn)) {
            let (text, calls) = text::parse_reply(&reply)?;
            return Ok(calls
                .into_iter()
                .fold(ModelReply::text(text), |reply, (name, arguments)| reply.and_call(name, arguments)));
        }
        std::thread::sleep(POLL);
    }
    anyhow::bail!("the conversation has ended")
}

fn request_file(conversation: &Path, turn: usize) -> PathBuf {
    conversation.join(format!("request-{turn:02}.txt"))
}

fn reply_file(conversation: &Path, turn: usize) -> PathBuf {
    conversation.join(format!("reply-{turn:02}.txt"))
}

/// The other side polls, and must not see half a file.
fn write_whole(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, text)?;
    Ok(fs::rename(draft, path)?)
}

#[cfg(test)]
mod tests {
    use plori_llm::{Client, Conversation, Endpoint, Options, Tool};
    use serde_json::json;

    use super::player::Role;
    use super::*;

    #[tokio::test]
    async fn a_player_sees_each_part_once_and_keeps_its_conversation() {
        let folder = tempfile::tempdir().unwrap();
        let relay = Relay::open(folder.path()).unwrap();
        let line = relay.line();
        let player = |name: &str, role, wait| Player { relay: folder.path().into(), role, name: name.into(), wait };
        let (reviewer, rival, judge) =
            (player("a", Role::Review, 120), player("b", Role::Review, 0), player("c", Role::Judge, 0));
        let playing = std::thread::spawn(move || {
            let first = reviewer.next().unwrap();
            assert!(
                ["the system", "grep", "\"pattern\"", "the diff"].iter().all(|part| first.contains(part)),
                "{first}"
            );
            assert!([rival, judge].iter().all(|other| other.next().unwrap().starts_with("WAITING")));
            let conversation = first.split_whitespace().nth(1).unwrap();
            assert!(reviewer.reply(conversation, "@call grep\n{oops").is_err());
            reviewer
                .reply(conversation, "Looking.\n@call grep\n{\"pattern\":\n\"a\"}\n@call grep {\"pattern\": \"b\"}")
                .unwrap();
            let second = reviewer.next().unwrap();
            assert!(second.contains("hits for 1") && !second.contains("the diff"), "{second}");
            reviewer.reply(conversation, "Nothing wrong.").unwrap();
            assert!(reviewer.next().unwrap().starts_with("FINISHED"));
        });

        let endpoint = Endpoint::new(&line.model.base_url(), "relay", None).unwrap();
        let client =
            Client::new(endpoint, Options { timeout: Duration::from_secs(60), ..Options::default() }, |_| {}).unwrap();
        let parameters = json!({"type": "object", "required": ["pattern"]});
        let mut history =
            Conversation::new("the system", vec![Tool { name: "grep".into(), description: String::new(), parameters }]);
        history.push_user("the diff");
        let reply = client.complete(&mut history, "review").await.unwrap();
        assert_eq!((&*reply.text, &*reply.calls[1].arguments), ("Looking.", r#"{"pattern":"b"}"#));
        for (place, call) in reply.calls.iter().enumerate() {
            history.push_tool_result(&call.id, format!("hits for {place}"));
        }
        assert_eq!(client.complete(&mut history, "review").await.unwrap().text, "Nothing wrong.");
        assert_eq!(line.close().unwrap().len(), 1);
        drop(relay);
        playing.join().unwrap();
    }
}
