//! Reads and lists the files of a commit.

use plori_review::CommitId;

use crate::limits::{FILE_BYTES, size};
use crate::mirror::{Entry, Kind};
use crate::{Error, Workspace};

impl Workspace {
    /// A regular file's content. A link, folder or submodule gives None, as does a path that names nothing.
    pub async fn read(&self, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.read_many(commit, &[path.to_owned()]).await?.pop().flatten())
    }

    /// `read` for many paths, with at most one download.
    pub async fn read_many(&self, commit: &CommitId, paths: &[String]) -> Result<Vec<Option<Vec<u8>>>, Error> {
        self.healing(|| async {
            let files = self.regular_files(commit, paths).await?;
            let mut contents = self.contents(&files.iter().flatten().cloned().collect::<Vec<_>>()).await?.into_iter();
            Ok(files.into_iter().map(|file| file.and_then(|_| contents.next())).collect())
        })
        .await
    }

    /// Every file, link and submodule at or below `path`, sorted.
    pub async fn list(&self, commit: &CommitId, path: Option<&str>) -> Result<Vec<String>, Error> {
        let entries = self.healing(|| self.entries(commit, path.unwrap_or_default())).await?;
        Ok(entries.into_iter().map(|entry| entry.path).collect())
    }

    pub(crate) async fn entries(&self, commit: &CommitId, path: &str) -> Result<Vec<Entry>, Error> {
        match self.mirror().entry(&self.root(commit).await?, path).await? {
            Some(top) => self.mirror().walk(top, self.limits().repository_files).await,
            None => Ok(Vec::new()),
        }
    }

    pub(crate) async fn regular_files(&self, commit: &CommitId, paths: &[String]) -> Result<Vec<Option<Entry>>, Error> {
        let (root, mut files) = (self.root(commit).await?, Vec::new());
        for path in paths {
            files.push(self.mirror().entry(&root, path).await?.filter(|entry| entry.kind == Kind::File));
        }
        Ok(files)
    }

    pub(crate) async fn contents(&self, files: &[Entry]) -> Result<Vec<Vec<u8>>, Error> {
        let blobs: Vec<_> = files.iter().map(|file| file.id.clone()).collect();
        let sizes = self.fetch_blobs(&blobs).await?;
        let too_large = |what: &str, limit| Error::TooLarge(format!("{what} is over the limit of {}.", size(limit)));
        if let Some(place) = sizes.iter().position(|&bytes| bytes > FILE_BYTES) {
            return Err(too_large(&files[place].path, FILE_BYTES));
        }
        if sizes.iter().sum::<u64>() > 8 * FILE_BYTES {
            return Err(too_large("The text of the files to read", 8 * FILE_BYTES));
        }
        self.mirror().contents(&blobs).await
    }
}
