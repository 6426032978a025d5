//! Limits on memory and processes, and fair shares of the processor, through cgroup v2 or v1.
//!
//! Each session has a group below one that holds them all, so that together they leave the service room to run.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::{Kill, Limits};

const MOUNT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "plori-";
/// Under v2 a group holds either processes or limited groups, so the service moves into this one.
const SERVICE: &str = "plori.service-processes";

/// Where this process may create groups.
pub struct Cgroups {
    /// Under v2, one. Under v1, those for memory and processes, and for the processor if it is there.
    parents: Vec<PathBuf>,
    all: Mutex<Weak<Group>>,
}

pub struct Group {
    folders: Vec<PathBuf>,
    _parent: Option<Arc<Group>>,
}

/// How often a group has hit its limits.
#[derive(Clone, Copy, Default)]
pub struct Hits {
    memory: u64,
    processes: u64,
}

impl Cgroups {
    pub fn find() -> Option<Self> {
        let membership = fs::read_to_string("/proc/self/cgroup").ok()?;
        let parents = match Path::new(MOUNT).join("cgroup.controllers").exists() {
            true => vec![unified_parent(&own_group(&membership, "")?)?],
            false => {
                let own = |controller| own_group(&membership, controller).filter(|group| is_writable(group));
                [own("memory")?, own("pids")?].into_iter().chain(own("cpu")).collect()
            }
        };
        parents.iter().for_each(|parent| remove_abandoned(parent));
        let cgroups = Self { parents, all: Mutex::default() };
        let trial = cgroups.create(&Limits::default());
        trial.inspect_err(|error| tracing::debug!(%error, "cannot create a cgroup")).is_ok().then_some(cgroups)
    }

    pub fn create(&self, limits: &Limits) -> io::Result<Group> {
        let all = self.all()?;
        let group = Group::create(&all.folders.clone(), Some(all))?;
        group.limit_memory(limits.memory)?;
        fs::write(group.processes_folder().join("pids.max"), limits.processes.to_string())?;
        Ok(group)
    }

    /// It exists only while a session does, so that an idle service leaves nothing behind.
    fn all(&self) -> io::Result<Arc<Group>> {
        let mut all = self.all.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(all) = all.upgrade() {
            return Ok(all);
        }
        let group = Arc::new(Group::create(&self.parents, None)?);
        if group.is_unified() {
            delegate(&group.folders[0])?;
        } else if let Some(processor) = group.folders.get(2) {
            // Under v1 the group competes with single threads. Let it weigh as much as one on each processor.
            let shares = 1024 * std::thread::available_parallelism().map_or(1, usize::from);
            let _ = fs::write(processor.join("cpu.shares"), shares.to_string());
        }
        group.limit_memory(self.memory()? / 4 * 3)?;
        *all = Arc::downgrade(&group);
        Ok(group)
    }

    /// The machine's memory, or the container's if that is less.
    fn memory(&self) -> io::Result<u64> {
        let machine = counter(Path::new("/proc/meminfo"), "MemTotal:").ok_or(io::ErrorKind::InvalidData)? << 10;
        let files = self.parents[0]
            .ancestors()
            .flat_map(|group| ["memory.max", "memory.limit_in_bytes"].map(|file| group.join(file)));
        Ok(files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).fold(machine, u64::min))
    }
}

impl Group {
    fn create(parents: &[PathBuf], parent: Option<Arc<Group>>) -> io::Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let name = format!("{PREFIX}{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
        let group = Self { folders: parents.iter().map(|parent| parent.join(&name)).collect(), _parent: parent };
        group.folders.iter().try_for_each(fs::create_dir_all)?;
        Ok(group)
    }

    fn is_unified(&self) -> bool {
        self.folders.len() == 1
    }

    fn processes_folder(&self) -> &Path {
        &self.folders[usize::from(!self.is_unified())]
    }

    fn limit_memory(&self, bytes: u64) -> io::Result<()> {
        let (memory, swap, with_swap) = match self.is_unified() {
            true => ("memory.max", "memory.swap.max", 0),
            false => ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes", bytes),
        };
        fs::write(self.folders[0].join(memory), bytes.to_string())?;
        // Not there on a kernel that does not account for swap.
        let _ = fs::write(self.folders[0].join(swap), with_swap.to_string());
        Ok(())
    }

    /// A process with one thread joins the group by writing `0` to each of these.
    pub fn entrances(&self) -> io::Result<Vec<File>> {
        // Under v1, moving only the calling thread spares a machine-wide lock that takes milliseconds.
        let file = if self.is_unified() { "cgroup.procs" } else { "tasks" };
        self.folders.iter().map(|folder| File::options().write(true).open(folder.join(file))).collect()
    }

    pub fn hits(&self) -> Hits {
        let events = if self.is_unified() { "memory.events" } else { "memory.oom_control" };
        Hits {
            memory: counter(&self.folders[0].join(events), "oom_kill").unwrap_or(0),
            processes: counter(&self.processes_folder().join("pids.events"), "max").unwrap_or(0),
        }
    }

    pub fn hit_since(&self, before: Hits) -> Option<Kill> {
        let now = self.hits();
        let memory = (now.memory > before.memory).then_some(Kill::Memory);
        memory.or((now.processes > before.processes).then_some(Kill::Processes))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}

/// The folder of our group for a v1 controller, or for `""` under v2.
fn own_group(membership: &str, controller: &str) -> Option<PathBuf> {
    let path = membership.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then_some(path)
    })?;
    let mount = Path::new(MOUNT).join(controller);
    let group = mount.join(path.trim_start_matches('/'));
    // A container may be shown its own group as the whole hierarchy.
    Some(if group.is_dir() { group } else { mount })
}

/// Our own group if it is ours alone, else the nearest above it that we may add to, as in a login session.
fn unified_parent(own: &Path) -> Option<PathBuf> {
    let usable = |group: &&Path| {
        let enabled = fs::read_to_string(group.join("cgroup.subtree_control")).unwrap_or_default();
        ["memory", "pids"].iter().all(|name| enabled.split_whitespace().any(|on| on == *name)) && is_writable(group)
    };
    if !usable(&own) && !own.ends_with(SERVICE) && is_writable(own) {
        let _ = vacate(own).and_then(|()| delegate(own));
    }
    own.ancestors().take_while(|group| group.starts_with(MOUNT)).find(usable).map(Path::to_owned)
}

/// Moves the group's processes one level down, provided that they are this one and its children, or a container's.
fn vacate(group: &Path) -> io::Result<()> {
    let members = fs::read_to_string(group.join("cgroup.procs"))?;
    let ours = |process: &str| {
        let parent = |process: &u64| counter(Path::new(&format!("/proc/{process}/status")), "PPid:");
        std::iter::successors(process.parse().ok(), parent).any(|process| process == u64::from(std::process::id()))
    };
    let whole_container = group == Path::new(MOUNT) && group.join("cgroup.type").exists();
    if !whole_container && !members.lines().all(ours) {
        return Err(io::ErrorKind::ResourceBusy.into());
    }
    fs::create_dir_all(group.join(SERVICE))?;
    // One may have exited meanwhile. If one stays behind, delegating fails.
    members.lines().for_each(|process| drop(fs::write(group.join(SERVICE).join("cgroup.procs"), process)));
    Ok(())
}

fn delegate(group: &Path) -> io::Result<()> {
    let control = group.join("cgroup.subtree_control");
    fs::write(&control, "+memory +pids")?;
    // Fair shares are welcome, but systemd does not always delegate them.
    let _ = fs::write(&control, "+cpu");
    Ok(())
}

/// Removes the groups of services that were killed. The kernel refuses to remove one that is in use.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let owner = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.split_once('-')?.0.parse::<u32>().ok());
        if owner.is_some_and(|process| !Path::new(&format!("/proc/{process}")).exists()) {
            remove_abandoned(&entry.path());
            let _ = fs::remove_dir(entry.path());
        }
    }
}

fn is_writable(group: &Path) -> bool {
    nix::unistd::access(&group.join("cgroup.procs"), nix::unistd::AccessFlags::W_OK).is_ok()
}

/// The number after `key` in a file of such lines.
fn counter(file: &Path, key: &str) -> Option<u64> {
    fs::read_to_string(file).ok()?.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == key).then(|| words.next()?.parse().ok())?
    })
}
