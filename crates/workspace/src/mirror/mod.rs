//! A repository's bare mirror.
//!
//! Every commit in it has its trees, and has its parents unless `shallow` lists it. Blobs may be missing. Packs
//! arrive by rename, so these facts hold whenever a writer is killed, and readers take no lock.

mod objects;
mod texts;
mod trees;

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tempfile::{NamedTempFile, TempDir};

use crate::Error;
use crate::git::Git;
use crate::pool::{Pool, locked};
pub(crate) use trees::{Entry, Kind};

/// An object id in hex.
pub(crate) type ObjectId = Arc<str>;

/// The newest tips are enough to tell the server what we have.
const TIPS_KEPT: usize = 64;
const PACKS_KEPT: usize = 48;

/// How much of a fetched commit's past is on disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// Recent commits and their trees.
    Sketch,
    /// Every commit, tree and blob.
    Whole,
}

pub(crate) struct Mirror {
    dir: PathBuf,
    /// Counts wipes, so that runs that meet the same damage repair it once.
    epoch: AtomicU64,
    readers: Pool<objects::Reader>,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    roots: HashMap<ObjectId, ObjectId>,
    trees: HashMap<ObjectId, Arc<[Entry]>>,
    sizes: HashMap<ObjectId, u64>,
    texts: HashMap<ObjectId, Arc<texts::Text>>,
    /// Entries in all four.
    weight: usize,
}

impl Cache {
    fn make_room(&mut self, weight: usize) -> &mut Self {
        if self.weight > 2_000_000 {
            *self = Self::default();
        }
        self.weight += weight;
        self
    }
}

impl Mirror {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, epoch: AtomicU64::new(0), readers: Pool::default(), cache: Mutex::default() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn objects_dir(&self) -> PathBuf {
        self.dir.join("objects")
    }

    pub fn git(&self) -> Git {
        Git::new(&self.dir)
    }

    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::SeqCst)
    }

    /// Lays the repository out, or puts its layout right. `id` shows which hash it uses.
    pub fn create(&self, id: &str) -> Result<(), Error> {
        use io::ErrorKind::{AlreadyExists, IsADirectory, NotADirectory};
        let cuts = fs::read(self.dir.join("shallow")).unwrap_or_default();
        if String::from_utf8_lossy(&cuts).lines().any(|line| object_id(line).is_none()) {
            return Err(Error::Damaged("the list of shallow commits is malformed".into()));
        }
        self.lay_out(id).map_err(|error| match error.kind() {
            AlreadyExists | IsADirectory | NotADirectory => Error::Damaged(error.to_string()),
            _ => error.into(),
        })
    }

    fn lay_out(&self, id: &str) -> io::Result<()> {
        for folder in ["", "objects", "objects/pack", "objects/info", "refs/sketch", "refs/whole", "../tmp"] {
            fs::create_dir_all(self.dir.join(folder))?;
            fs::set_permissions(self.dir.join(folder), fs::Permissions::from_mode(0o755))?;
        }
        let config = match id.len() {
            64 => "[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = sha256\n",
            _ => "[core]\nrepositoryformatversion = 0\nbare = true\n",
        };
        // HEAD names no commit, so Git finds no attributes there.
        self.write("HEAD", b"ref: refs/heads/none\n")?;
        self.write("packed-refs", b"")?;
        self.write("config", config.as_bytes())
    }

    /// Replaces a small file in one step. Empty content removes it.
    pub fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let path = self.dir.join(name);
        if fs::read(&path).unwrap_or_default() == content {
            return Ok(());
        }
        if content.is_empty() {
            return fs::remove_file(path);
        }
        let mut file = NamedTempFile::new_in(self.tmp())?;
        file.write_all(content)?;
        file.as_file().set_permissions(fs::Permissions::from_mode(0o644))?;
        Ok(file.persist(path).map(drop)?)
    }

    pub fn tmp(&self) -> PathBuf {
        self.dir.with_file_name("tmp")
    }

    pub fn scratch(&self) -> io::Result<TempDir> {
        TempDir::new_in(self.tmp())
    }

    /// Fetched commits, newest first.
    pub fn tips(&self, extent: Extent) -> Vec<ObjectId> {
        let files = fs::read_dir(self.dir.join(extent.folder())).into_iter().flatten().flatten();
        let mut tips: Vec<_> = files
            .filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, object_id(file.file_name().to_str()?)?)))
            .collect();
        tips.sort_unstable();
        tips.into_iter().rev().map(|(_, id)| id).collect()
    }

    pub fn add_tips(&self, extent: Extent, commits: &[ObjectId]) -> io::Result<()> {
        for commit in commits {
            self.write(&extent.tip(commit), format!("{commit}\n").as_bytes())?;
            if extent == Extent::Whole {
                self.write(&Extent::Sketch.tip(commit), b"")?;
            }
        }
        self.tips(extent).iter().skip(TIPS_KEPT).try_for_each(|old| self.write(&extent.tip(old), b""))
    }

    /// Commits whose parents may be missing.
    pub fn shallow(&self) -> BTreeSet<ObjectId> {
        fs::read_to_string(self.dir.join("shallow")).unwrap_or_default().lines().filter_map(object_id).collect()
    }

    fn set_shallow(&self, commits: &BTreeSet<ObjectId>) -> io::Result<()> {
        self.write("shallow", commits.iter().flat_map(|commit| [commit, "\n"]).collect::<String>().as_bytes())
    }

    /// Moves a pack and its index in, given that the history in it is cut at `cuts`, and records the tips it brings.
    pub async fn install(&self, pack: &Pack, cuts: &[ObjectId], epoch: u64) -> Result<(), Error> {
        let _writing = self.lock().await?;
        if epoch != self.epoch() {
            return Err(Error::Damaged("the mirror was rebuilt during a fetch".into()));
        }
        let mut shallow = self.shallow();
        let had = self.present(cuts).await?;
        shallow.extend(cuts.iter().filter(|cut| !had.contains(cut)).cloned());
        self.set_shallow(&shallow)?;
        // Git sees a pack once its index is there.
        for extension in ["pack", "idx"] {
            let name = self.dir.join(format!("objects/pack/pack-{}.{extension}", pack.name));
            fs::rename(pack.path.with_extension(extension), name)?;
        }
        let Some((extent, tips)) = &pack.tips else { return Ok(()) };
        for commit in self.present(&shallow.iter().cloned().collect::<Vec<_>>()).await? {
            let parents = self.parents(&commit).await?;
            if self.present(&parents).await?.len() == parents.len() {
                shallow.remove(&commit);
            }
        }
        self.set_shallow(&shallow)?;
        Ok(self.add_tips(*extent, &self.present(tips).await?)?)
    }

    /// Forgets everything, unless another run has done so since `epoch`.
    pub async fn wipe(&self, epoch: u64) -> Result<(), Error> {
        for misplaced in [self.dir.clone(), self.objects_dir(), self.tmp()].iter().filter(|path| path.is_file()) {
            fs::remove_file(misplaced)?;
        }
        fs::create_dir_all(&self.dir)?;
        let _writing = self.lock().await?;
        if epoch != self.epoch() {
            return Ok(());
        }
        // A sandbox may have the mirror or its `objects` folder mounted, so those two stay.
        for entry in fs::read_dir(&self.dir)?.chain(fs::read_dir(self.objects_dir()).into_iter().flatten()) {
            let entry = entry?;
            match entry.file_name().to_str() {
                Some("objects") => {}
                _ if entry.file_type()?.is_dir() => fs::remove_dir_all(entry.path())?,
                _ => fs::remove_file(entry.path())?,
            }
        }
        self.epoch.fetch_add(1, Ordering::SeqCst);
        *locked(&self.cache) = Cache::default();
        Ok(())
    }

    /// Every fetch adds a pack, and every pack slows a look-up. Merging them this way drops no object.
    pub async fn repack(&self) -> Result<(), Error> {
        if fs::read_dir(self.dir.join("objects/pack")).map_or(0, Iterator::count) > 2 * PACKS_KEPT {
            let repack = ["repack", "--geometric=2", "-d", "-n", "-l", "--quiet", "--no-write-bitmap-index"];
            self.git().config("pack.threads=1").args(repack).run().await?;
        }
        Ok(())
    }

    /// The kernel releases this lock when its holder dies, so it is never stale. It lies beside the mirror, as a
    /// sandbox that could read it could also hold it.
    async fn lock(&self) -> io::Result<File> {
        let file = File::create(self.dir.with_extension("lock"))?;
        tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?
    }
}

/// An indexed pack that waits in a scratch folder.
pub(crate) struct Pack {
    pub path: PathBuf,
    pub name: ObjectId,
    /// None for a pack of blobs.
    pub tips: Option<(Extent, Vec<ObjectId>)>,
}

impl Extent {
    fn folder(self) -> &'static str {
        match self {
            Self::Sketch => "refs/sketch",
            Self::Whole => "refs/whole",
        }
    }

    fn tip(self, commit: &str) -> String {
        format!("{}/{commit}", self.folder())
    }
}

pub(crate) fn object_id(text: &str) -> Option<ObjectId> {
    (matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| text.into())
}
