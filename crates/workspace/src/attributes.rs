//! Which files a commit's `.gitattributes` call generated or vendored.

use std::collections::{BTreeSet, HashSet};

use plori_review::{CommitId, folders_above};

use crate::{Error, Workspace, paths};

const ATTRIBUTES: [&str; 2] = ["linguist-generated", "linguist-vendored"];

impl Workspace {
    pub async fn generated(&self, commit: &CommitId, paths: &[String]) -> Result<HashSet<String>, Error> {
        self.healing(|| self.check_attributes(commit, paths)).await
    }

    /// Git applies the patterns itself, from a scratch index that holds only the attribute files.
    async fn check_attributes(&self, commit: &CommitId, paths: &[String]) -> Result<HashSet<String>, Error> {
        let folders: BTreeSet<_> = paths.iter().flat_map(|path| folders_above(path)).collect();
        let candidates: Vec<_> = folders.into_iter().map(|folder| format!("{folder}.gitattributes")).collect();
        let files: Vec<_> = self.regular_files(commit, &candidates).await?.into_iter().flatten().collect();
        let contents = self.contents(&files).await?;
        if !contents.iter().any(|content| memchr::memmem::find(content, b"linguist-").is_some()) {
            return Ok(HashSet::new());
        }
        let scratch = self.mirror().scratch()?;
        let git = || self.mirror().git().env("GIT_INDEX_FILE", scratch.path().join("index"));
        let index: String = files.iter().map(|file| format!("100644 {}\t{}\0", file.id, file.path)).collect();
        git().args(["update-index", "-z", "--index-info"]).input(index).run().await?;
        let query: String = paths.iter().flat_map(|path| ["./", path, "\0"]).collect();
        let answers =
            git().args(["check-attr", "--cached", "--stdin", "-z"]).args(ATTRIBUTES).input(query).run().await?;
        let answers: Vec<_> = paths::fields(&answers).collect();
        let is_set = |answer: &[&[u8]]| !matches!(answer[2], b"unspecified" | b"unset" | b"false");
        let by_path = paths.iter().zip(answers.chunks_exact(3 * ATTRIBUTES.len()));
        Ok(by_path.filter(|(_, answers)| answers.chunks(3).any(is_set)).map(|(path, _)| path.clone()).collect())
    }
}
