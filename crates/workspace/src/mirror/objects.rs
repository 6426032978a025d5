//! Reads objects through long-lived `git cat-file` processes.

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};

use super::{Mirror, ObjectId, object_id};
use crate::Error;
use crate::git::{Process, in_time};
use crate::limits::{FILE_BYTES, size};
use crate::pool::locked;

pub(super) struct Reader {
    process: Process,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    epoch: u64,
}

struct Object {
    is_commit: bool,
    size: u64,
    content: Vec<u8>,
}

impl Mirror {
    /// Those of `commits` that are on disk.
    pub async fn present(&self, commits: &[ObjectId]) -> Result<Vec<ObjectId>, Error> {
        let found = commits.iter().zip(self.ask(commits, false).await?);
        Ok(found.filter(|(_, object)| object.as_ref().is_some_and(|o| o.is_commit)).map(|(id, _)| id.clone()).collect())
    }

    /// The size of each blob that is on disk.
    pub async fn sizes(&self, blobs: &[ObjectId]) -> Result<Vec<Option<u64>>, Error> {
        let mut sizes: Vec<_> = {
            let cache = locked(&self.cache);
            blobs.iter().map(|blob| cache.sizes.get(blob).copied()).collect()
        };
        let (places, unknown): (Vec<_>, Vec<_>) =
            blobs.iter().cloned().enumerate().filter(|(place, _)| sizes[*place].is_none()).unzip();
        let found = self.ask(&unknown, false).await?;
        let mut cache = locked(&self.cache);
        for (place, object) in places.into_iter().zip(found) {
            sizes[place] = object.map(|object| object.size);
            cache.make_room(1).sizes.extend(sizes[place].map(|size| (blobs[place].clone(), size)));
        }
        Ok(sizes)
    }

    /// The content of objects that ought to be on disk.
    pub async fn contents(&self, ids: &[ObjectId]) -> Result<Vec<Vec<u8>>, Error> {
        let found = ids.iter().zip(self.ask(ids, true).await?);
        found.map(|(id, object)| object.map(|object| object.content).ok_or_else(|| missing(id))).collect()
    }

    pub async fn parents(&self, commit: &ObjectId) -> Result<Vec<ObjectId>, Error> {
        Ok(header(&self.contents(std::slice::from_ref(commit)).await?[0], "parent "))
    }

    /// The tree of a commit, if the commit is on disk.
    pub async fn root(&self, commit: &ObjectId) -> Result<Option<ObjectId>, Error> {
        if let Some(root) = locked(&self.cache).roots.get(commit) {
            return Ok(Some(root.clone()));
        }
        let object = self.ask(std::slice::from_ref(commit), true).await?.pop().flatten();
        let root = object.filter(|o| o.is_commit).and_then(|o| header(&o.content, "tree ").into_iter().next());
        locked(&self.cache).make_room(1).roots.extend(root.clone().map(|root| (commit.clone(), root)));
        Ok(root)
    }

    async fn ask(&self, ids: &[ObjectId], with_content: bool) -> Result<Vec<Option<Object>>, Error> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let epoch = self.epoch();
        let mut reader = match self.readers.take().filter(|reader| reader.epoch == epoch) {
            Some(reader) => reader,
            None => {
                let (process, stdin, stdout) = self.git().args(["cat-file", "--batch-command", "--buffer"]).spawn()?;
                Reader { process, stdin, stdout, epoch }
            }
        };
        match in_time(reader.ask(ids, with_content)).await {
            Ok(objects) => {
                self.readers.put(reader);
                Ok(objects)
            }
            Err(Error::Io(_)) => Err(reader.process.failure().await),
            Err(error) => Err(error),
        }
    }
}

impl Reader {
    /// Git answers nothing before `flush`, so writing the whole request first cannot deadlock.
    async fn ask(&mut self, ids: &[ObjectId], with_content: bool) -> Result<Vec<Option<Object>>, Error> {
        let verb = if with_content { "contents " } else { "info " };
        let request: String = ids.iter().flat_map(|id| [verb, id, "\n"]).chain(["flush\n"]).collect();
        self.stdin.write_all(request.as_bytes()).await?;
        let (mut objects, mut line) = (Vec::with_capacity(ids.len()), String::new());
        while objects.len() < ids.len() {
            line.clear();
            self.stdout.read_line(&mut line).await?;
            if line.ends_with(" missing\n") {
                objects.push(None);
                continue;
            }
            let length = line.trim_end().rsplit_once(' ').and_then(|(_, length)| length.parse().ok());
            let length: u64 = length.ok_or(std::io::Error::from(std::io::ErrorKind::UnexpectedEof))?;
            let mut content = Vec::new();
            if with_content {
                if length > FILE_BYTES {
                    return Err(Error::TooLarge(format!("A Git object is over the limit of {}.", size(FILE_BYTES))));
                }
                content = vec![0; length as usize + 1];
                self.stdout.read_exact(&mut content).await?;
                content.pop();
            }
            objects.push(Some(Object { is_commit: line.contains(" commit "), size: length, content }));
        }
        Ok(objects)
    }
}

/// The ids in a commit's header lines that start with `field`.
fn header(commit: &[u8], field: &str) -> Vec<ObjectId> {
    let text = String::from_utf8_lossy(commit);
    text.lines().take_while(|line| !line.is_empty()).filter_map(|line| object_id(line.strip_prefix(field)?)).collect()
}

fn missing(id: &str) -> Error {
    Error::Damaged(format!("object {id} is missing"))
}
