//! Builds the root folder that a session's commands see. It runs in the session's own mount namespace.
//!
//! Doing this once, and before giving up root, makes each command cheap, reaches folders below a private home, and
//! needs no overlay support in bubblewrap.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::NixPath;
use nix::mount::{MsFlags, mount};
use nix::sys::stat::{Mode, umask};

use super::layer::{Layer, TEMPORARY};
use super::{During, Host, checked, credentials};
use crate::{Error, Spec, Storage, WORKSPACE};

/// The work is done on top of a folder that every machine has and that holds nothing we show.
const STAGE: &str = "/sys";
pub const ROOT: &str = "/sys/root";
const EMPTY_FILE: &str = "/sys/empty-file";
const EMPTY_FOLDER: &str = "/sys/empty-folder";
pub const MOUNT_OVERLAY: &str = "mount an overlay";

/// The parts of `/etc` that toolchains need. The rest holds the machine's passwords, keys and registry tokens.
const ETC: &str = "alternatives ca-certificates/extracted crypto-policies debian_version fonts ld.so.cache magic \
    maven/logging maven/m2.conf mime.types os-release pki/ca-trust pki/java pki/tls/certs pki/tls/openssl.cnf \
    protocols services ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo";

pub fn build(host: &Host, spec: &Spec, layer: &Layer) -> Result<(), Error> {
    umask(Mode::from_bits_truncate(0o022));
    stage().during(super::namespaces::CREATE)?;
    for (name, inside) in TEMPORARY {
        bind(&layer.folder().join(name), &within(inside)).during(format!("mount {inside}"))?;
    }
    match &spec.storage {
        Storage::Lasting(folder) => bind(folder, &within(WORKSPACE)).during("mount its storage")?,
        Storage::Overlay(lower) => overlay(lower, layer, host.user.is_some()).during(MOUNT_OVERLAY)?,
    }
    show_system(host).during("show the system's folders")?;
    for (outside, inside) in &spec.folders {
        show(outside, inside).during(format!("show {}", inside.display()))?;
    }
    let standard = host.environment.files(spec.network);
    let files = standard.iter().map(|(path, text)| (Path::new(path), text.as_bytes()));
    for (path, content) in files.chain(spec.files.iter().map(|(path, content)| (path.as_path(), &content[..]))) {
        create_parent(&within(path)).and_then(|path| fs::write(path, content)).during("write its files")?;
    }
    // bubblewrap makes the root read-only. Here that would fail while another thread's fork holds one of these open.
    Ok(())
}

fn stage() -> io::Result<()> {
    let none = None::<&str>;
    mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_PRIVATE, none)?;
    for folder in [STAGE, ROOT] {
        fs::create_dir_all(folder)?;
        mount(Some("tmpfs"), folder, Some("tmpfs"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, Some("mode=755"))?;
    }
    fs::write(EMPTY_FILE, "")?;
    for folder in [EMPTY_FOLDER.into(), within("/proc"), within("/dev"), within("/var"), within(WORKSPACE)] {
        fs::create_dir(folder)?;
    }
    symlink("../run", within("/var/run"))
}

fn overlay(lower: &[PathBuf], layer: &Layer, as_root: bool) -> io::Result<()> {
    // Short stand-ins, since mount options have a length limit and give commas and colons a meaning.
    let names: Vec<_> = (0..lower.len()).map(|index| format!("{STAGE}/lower-{index}")).collect();
    for (folder, name) in lower.iter().zip(&names) {
        bind(folder, Path::new(name))?;
    }
    bind(layer.folder(), &Path::new(STAGE).join("layer"))?;
    // Only root may record that a lower folder was renamed. `volatile` skips every sync, as the layer is thrown away.
    let mode = if as_root { "redirect_dir=on,metacopy=off" } else { "userxattr" };
    let lower = names.join(":");
    let options =
        format!("lowerdir={lower},upperdir={STAGE}/layer/upper,workdir={STAGE}/layer/work,index=off,volatile,{mode}");
    Ok(mount(Some("overlay"), &within(WORKSPACE), Some("overlay"), MsFlags::empty(), Some(options.as_str()))?)
}

fn show_system(host: &Host) -> io::Result<()> {
    let java =
        fs::read_dir("/etc")?.flatten().filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"java"));
    let etc = ETC.split_whitespace().map(|name| Path::new("/etc").join(name)).chain(java.map(|entry| entry.path()));
    for path in etc.filter(|path| path.exists()) {
        show(&path, &path)?;
    }
    let toolchains = &host.toolchains;
    for shown in toolchains.shown.iter().filter(|shown| shown.path.exists()) {
        show(&shown.path, &shown.path)?;
    }
    for (link, target) in &toolchains.links {
        symlink(target, create_parent(&within(link))?)?;
    }
    let hidden = host.hidden.iter().filter_map(|path| path.canonicalize().ok());
    let hidden = hidden.filter(|path| toolchains.shown.iter().any(|shown| path.starts_with(&shown.path)));
    // Looked for each time, since the operator may sign in to a registry while the service runs.
    let secrets = toolchains.shown.iter().flat_map(|shown| credentials::find(&shown.path, shown.search_depth));
    for path in secrets.chain(hidden).filter(|path| within(path).exists()) {
        show(Path::new(if path.is_dir() { EMPTY_FOLDER } else { EMPTY_FILE }), &path)?;
    }
    Ok(())
}

fn within(path: impl AsRef<Path>) -> PathBuf {
    Path::new(ROOT).join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    path.parent().map_or(Ok(()), fs::create_dir_all).map(|()| path)
}

fn show(outside: &Path, inside: &Path) -> io::Result<()> {
    let target = within(inside);
    bind(outside, &target)?;
    make_read_only(&target)
}

fn bind(source: &Path, target: &Path) -> io::Result<()> {
    if source.is_dir() {
        fs::create_dir_all(target)?;
    } else if !target.exists() {
        fs::write(create_parent(target)?, "")?;
    }
    Ok(mount(Some(source), target, None::<&str>, MsFlags::MS_BIND | MsFlags::MS_REC, None::<&str>)?)
}

fn make_read_only(path: &Path) -> io::Result<()> {
    let attr_set = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;
    let attributes = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    path.with_nix_path(|path| {
        let (flags, size) = (libc::AT_RECURSIVE, size_of_val(&attributes));
        // SAFETY: the kernel only reads the path and the attributes, whose size it is told.
        checked(unsafe {
            libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &attributes, size)
        })
    })?
}
