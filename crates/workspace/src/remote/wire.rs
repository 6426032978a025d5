//! Git's wire protocol, version 2, through `git remote-http`. See gitprotocol-v2(5) and gitremote-helpers(7).

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;

use super::transfer_error;
use crate::Error;
use crate::git::{Git, Process};
use crate::mirror::{ObjectId, object_id};

/// All the text before a pack. It holds a line for each cut in the history.
const TEXT_BYTES: usize = 16 << 20;

pub(super) struct Connection {
    process: Process,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    stall: Duration,
    capabilities: String,
    /// The latest packet's payload.
    payload: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
enum Packet {
    Flush,
    Delimiter,
    ResponseEnd,
    Data,
}

impl Connection {
    /// None if the server does not speak version 2.
    pub async fn open(helper: Git, stall: Duration) -> Result<Option<Self>, Error> {
        let (process, stdin, stdout) = helper.spawn()?;
        let mut this = Self { process, stdin, stdout, stall, capabilities: String::new(), payload: Vec::new() };
        this.send(b"stateless-connect git-upload-pack\n").await?;
        let mut reply = String::new();
        timeout(stall, this.stdout.read_line(&mut reply)).await.map_err(|_| this.stalled())??;
        match reply.as_str() {
            "\n" => this.capabilities = this.text_until(None).await?,
            "fallback\n" => return Ok(None),
            _ => return Err(this.failure().await),
        }
        Ok(Some(this))
    }

    pub fn offers(&self, feature: &str) -> bool {
        self.capability("fetch=").is_some_and(|features| features.split(' ').any(|offered| offered == feature))
    }

    /// Lines of `<id> <name>`.
    pub async fn list_refs(&mut self, prefix: &str) -> Result<String, Error> {
        self.request("ls-refs", &[format!("ref-prefix {prefix}")]).await?;
        let listing = self.text_until(None).await?;
        self.end_response().await?;
        Ok(listing)
    }

    pub async fn request_pack(&mut self, arguments: &[String]) -> Result<(), Error> {
        self.request("fetch", &[arguments, &["ofs-delta", "no-progress", "done"].map(String::from)].concat()).await
    }

    /// Reads up to the start of the pack, and gives the commits at which the server cut the history.
    pub async fn await_pack(&mut self) -> Result<Vec<ObjectId>, Error> {
        let preamble = self.text_until(Some("packfile")).await?;
        Ok(preamble.lines().filter_map(|line| object_id(line.strip_prefix("shallow ")?)).collect())
    }

    /// The next part of the pack, or None at its end.
    pub async fn pack_chunk(&mut self) -> Result<Option<&[u8]>, Error> {
        loop {
            match (self.next().await?, self.payload.first()) {
                (Packet::Flush, _) => return self.end_response().await.map(|()| None),
                (Packet::Data, Some(1)) => return Ok(Some(&self.payload[1..])),
                (Packet::Data, Some(2)) => {}
                (Packet::Data, Some(3)) => return Err(server_error(&String::from_utf8_lossy(&self.payload[1..]))),
                _ => return Err(broken_off()),
            }
        }
    }

    fn capability(&self, prefix: &str) -> Option<&str> {
        self.capabilities.lines().find_map(|line| line.strip_prefix(prefix))
    }

    async fn request(&mut self, command: &str, arguments: &[String]) -> Result<(), Error> {
        let packet = |line: &str| format!("{:04x}{line}\n", line.len() + 5);
        let mut request = packet(&format!("command={command}"));
        if let Some(format @ ("sha1" | "sha256")) = self.capability("object-format=") {
            request += &packet(&format!("object-format={format}"));
        }
        request += "0001";
        request.extend(arguments.iter().map(|argument| packet(argument)));
        request += "0000";
        self.send(request.as_bytes()).await
    }

    async fn send(&mut self, bytes: &[u8]) -> Result<(), Error> {
        match timeout(self.stall, self.stdin.write_all(bytes)).await.map_err(|_| self.stalled())? {
            Ok(()) => Ok(()),
            Err(_) => Err(self.failure().await),
        }
    }

    /// The lines before `last`, or before the next flush.
    async fn text_until(&mut self, last: Option<&str>) -> Result<String, Error> {
        let mut text = String::new();
        while text.len() < TEXT_BYTES {
            match self.next().await? {
                Packet::Flush if last.is_none() => return Ok(text),
                Packet::Flush | Packet::ResponseEnd => break,
                Packet::Data | Packet::Delimiter => {}
            }
            let line = String::from_utf8_lossy(&self.payload);
            match line.trim_end() {
                line if Some(line) == last => return Ok(text),
                line if line.starts_with("ERR ") => return Err(server_error(&line[4..])),
                line => text.extend([line, "\n"]),
            }
        }
        Err(broken_off())
    }

    async fn end_response(&mut self) -> Result<(), Error> {
        if self.next().await? == Packet::ResponseEnd { Ok(()) } else { Err(broken_off()) }
    }

    async fn next(&mut self) -> Result<Packet, Error> {
        match timeout(self.stall, read_packet(&mut self.stdout, &mut self.payload)).await {
            Ok(Ok(packet)) => Ok(packet),
            Ok(Err(_)) => Err(self.failure().await),
            Err(_) => Err(self.stalled()),
        }
    }

    async fn failure(&mut self) -> Error {
        transfer_error(self.process.complaint().await, self.stall)
    }

    fn stalled(&self) -> Error {
        Error::Stalled(self.stall.as_secs())
    }
}

async fn read_packet(stream: &mut (impl AsyncRead + Unpin), payload: &mut Vec<u8>) -> io::Result<Packet> {
    let (mut digits, mut length) = ([0; 4], [0; 2]);
    stream.read_exact(&mut digits).await?;
    hex::decode_to_slice(digits, &mut length).map_err(io::Error::other)?;
    let length = usize::from(u16::from_be_bytes(length));
    payload.resize(length.saturating_sub(4), 0);
    match length {
        0 => Ok(Packet::Flush),
        1 => Ok(Packet::Delimiter),
        2 => Ok(Packet::ResponseEnd),
        3 => Err(io::ErrorKind::InvalidData.into()),
        _ => stream.read_exact(payload).await.map(|_| Packet::Data),
    }
}

/// The server's own words are not passed on: it has seen the token.
fn server_error(message: &str) -> Error {
    match message.split_once("not our ref ").and_then(|(_, id)| id.trim().parse().ok()) {
        Some(commit) => Error::CommitGone(commit),
        None => Error::Fetch("the server could not make a pack".into()),
    }
}

fn broken_off() -> Error {
    Error::Fetch("the server's answer broke off".into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_packet_is_read_whole_or_refused(bytes in prop::string::bytes_regex(r"(?-u)[0+f\xff]?000?[0-9a-g][a\x00]{0,9}").unwrap()) {
            let (mut rest, mut payload) = (&bytes[..], vec![7]);
            if futures::executor::block_on(read_packet(&mut rest, &mut payload)).is_ok() {
                let stated = usize::from_str_radix(str::from_utf8(&bytes[..4]).unwrap(), 16).unwrap().max(4);
                prop_assert_eq!((&payload[..], rest), (&bytes[4..stated], &bytes[stated..]));
            }
        }
    }
}
