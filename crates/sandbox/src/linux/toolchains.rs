//! Decides which of the machine's folders commands see.
//!
//! Installations are shown part by part, never whole, because tools keep their tokens beside their programs.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::Variables;
use crate::Error;

const PROGRAMS: &str = "cargo rustc go gofmt node npm npx corepack pnpm yarn bun deno python3 python pip pip3 uv uvx \
    java javac mvn gradle ruby cc make cmake git";
const SYSTEM_PATH: [&str; 6] = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];
const SYSTEM_PARTS: &str = "bin sbin lib lib32 lib64 libexec include share";
/// Of an installation prefix: Unix's own, then those of a virtual environment, a JDK and Maven.
const PREFIX_PARTS: &str = "bin lib lib64 libexec include share pyvenv.cfg conf jmods release boot";
const GO_PARTS: &str = "api misc pkg src go.env VERSION";
/// Of pyenv, asdf, mise and their like.
const MANAGER_PARTS: &str = "bin libexec shims versions installs plugins pyenv.d version";
/// Holds a link to each program that is not on the system's path.
const LINKS: &str = "/opt/toolchains/bin";
const NEVER_MOUNTED: [&str; 9] = ["/", "/dev", "/etc", "/home", "/proc", "/run", "/sys", "/tmp", "/var"];

#[derive(Default)]
pub struct Toolchains {
    pub shown: Vec<Shown>,
    /// Each link's path, then its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub env: Vec<(String, String)>,
    pub path: String,
    pub names: Vec<&'static str>,
}

pub struct Shown {
    pub path: PathBuf,
    /// How far down to look for credentials.
    pub search_depth: usize,
}

#[derive(Default)]
struct Finder {
    found: Toolchains,
    home: Option<PathBuf>,
    before_system: Vec<PathBuf>,
    after_system: Vec<PathBuf>,
}

impl Toolchains {
    pub fn find(variables: Variables, mounts: &[PathBuf]) -> Result<Self, Error> {
        let home = variables("HOME").and_then(|home| Path::new(&home).canonicalize().ok());
        let search_path = variables("PATH").unwrap_or_default();
        // A relative entry would let the folder that we were started in, perhaps a checkout, choose what is shown.
        let search_path: Vec<_> = search_path.split(':').filter(|folder| folder.starts_with('/')).collect();
        let locate = |name: &str| {
            let program = which::which_in_global(name, Some(search_path.join(":"))).ok()?.next()?;
            Some(program.parent()?.canonicalize().ok()?.join(name))
        };
        let mut finder = Finder { home, ..Finder::default() };
        finder.system();
        for mount in mounts {
            finder.mount(mount, &search_path)?;
        }
        if let Some(rustup) = locate("rustup") {
            finder.rustup(&rustup, variables("RUSTUP_HOME"));
        }
        for name in PROGRAMS.split_whitespace() {
            if let Some(program) = locate(name) {
                finder.program(name, &program);
            }
        }
        Ok(finder.finish())
    }
}

impl Finder {
    fn system(&mut self) {
        for prefix in ["/", "/usr", "/usr/local"] {
            for path in SYSTEM_PARTS.split_whitespace().map(|part| Path::new(prefix).join(part)) {
                match fs::read_link(&path) {
                    Ok(target) => self.found.links.push((path, target)),
                    Err(_) => self.show(path, 0),
                }
            }
        }
        // Debian keeps Postgres's server programs off the path.
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let newest = versions.max_by_key(|entry| entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok()));
        self.before_system.extend(newest.map(|version| version.path().join("bin")));
    }

    fn mount(&mut self, mount: &Path, search_path: &[&str]) -> Result<(), Error> {
        let refuse =
            |reason: &str| Error::Unavailable(format!("cannot show {} in the sandbox: {reason}", mount.display()));
        let folder = mount.canonicalize().map_err(|error| refuse(&error.to_string()))?;
        if !folder.is_dir() {
            return Err(refuse("only folders can be listed, and never a credentials file"));
        }
        let holds_home = self.home.as_ref().is_some_and(|home| home.starts_with(&folder));
        if holds_home || NEVER_MOUNTED.iter().any(|never| folder == Path::new(never)) {
            return Err(refuse("it holds private files, so list only the toolchain's own folder"));
        }
        let on_path = search_path.iter().filter_map(|entry| Path::new(entry).canonicalize().ok());
        self.before_system.extend(on_path.filter(|entry| entry.starts_with(&folder)));
        self.after_system.push(folder.join("bin"));
        if mount.is_absolute() && mount != folder && !self.is_shown(mount) {
            self.found.links.push((mount.to_owned(), folder.clone()));
        }
        self.show(folder, 3);
        Ok(())
    }

    fn rustup(&mut self, rustup: &Path, rustup_home: Option<String>) {
        let rustup_home = rustup_home.map(PathBuf::from).or(self.home.as_ref().map(|home| home.join(".rustup")));
        let Some((rustup_home, bin)) = rustup_home.and_then(|home| home.canonicalize().ok()).zip(rustup.parent())
        else {
            return;
        };
        self.show_parts(&rustup_home, "toolchains settings.toml");
        self.found.env.push(("RUSTUP_HOME".into(), rustup_home.display().to_string()));
        if !self.is_shown(bin) {
            self.show(bin.to_owned(), 1);
            self.before_system.push(bin.to_owned());
        }
    }

    fn program(&mut self, name: &'static str, program: &Path) {
        let (Some(bin), Ok(real)) = (program.parent(), program.canonicalize()) else { return };
        self.found.names.push(name);
        let prefix = bin.parent().unwrap_or(bin);
        let on_system_path = SYSTEM_PATH.iter().any(|folder| bin == Path::new(folder));
        let really_visible = self.is_shown(&real);
        self.installation(&real);
        if bin.ends_with("shims") {
            self.show_parts(prefix, MANAGER_PARTS);
            // A shim takes a tenth of a second to find the default version, so that goes first.
            let default = fs::read_to_string(prefix.join("version")).unwrap_or_default();
            self.before_system.extend(default.lines().map(|version| prefix.join("versions").join(version).join("bin")));
            self.before_system.push(bin.to_owned());
        } else if name.starts_with("python") && prefix.join("pyvenv.cfg").is_file() {
            self.show_parts(prefix, PREFIX_PARTS);
            self.before_system.push(bin.to_owned());
        } else if !(really_visible && (on_system_path || self.before_system.iter().any(|folder| folder == bin))) {
            self.found.links.push((Path::new(LINKS).join(name), real));
        }
    }

    /// Shows the program with what it needs to run.
    fn installation(&mut self, program: &Path) {
        if self.is_shown(program) {
            return;
        }
        if let Some(packages) = program.ancestors().find(|folder| folder.ends_with("node_modules")) {
            return self.show(packages.to_owned(), 2);
        }
        let prefix = program.parent().filter(|bin| bin.ends_with("bin")).and_then(Path::parent);
        match prefix.filter(|prefix| self.is_installation(prefix)) {
            Some(prefix) => {
                self.show_parts(prefix, PREFIX_PARTS);
                if prefix.join("pkg/tool").is_dir() {
                    self.show_parts(prefix, GO_PARTS);
                }
                self.after_system.push(prefix.join("bin"));
            }
            None => self.show(program.to_owned(), 0),
        }
    }

    /// A home folder and its `.local` have `bin` and `lib` too, but hold a person's files.
    fn is_installation(&self, prefix: &Path) -> bool {
        let personal = self.home.as_deref() == Some(prefix) || prefix.file_name() == Some(OsStr::new(".local"));
        !personal && ["lib", "libexec", "pkg/tool"].iter().any(|part| prefix.join(part).is_dir())
    }

    fn show_parts(&mut self, prefix: &Path, parts: &str) {
        for part in parts.split_whitespace() {
            self.show(prefix.join(part), usize::from(matches!(part, "bin" | "conf")));
        }
    }

    fn show(&mut self, path: PathBuf, search_depth: usize) {
        if path.exists() && !self.is_shown(&path) {
            self.found.shown.push(Shown { path, search_depth });
        }
    }

    fn is_shown(&self, path: &Path) -> bool {
        self.found.shown.iter().any(|shown| path.starts_with(&shown.path))
    }

    fn finish(mut self) -> Toolchains {
        let mut links = std::mem::take(&mut self.found.links);
        links.retain(|(link, _)| !self.is_shown(link));
        let mut path = vec![LINKS.to_owned()];
        let folders = self.before_system.into_iter().chain(SYSTEM_PATH.map(PathBuf::from)).chain(self.after_system);
        for folder in folders.filter(|folder| folder.is_dir()).map(|folder| folder.display().to_string()) {
            if !path.contains(&folder) {
                path.push(folder);
            }
        }
        Toolchains { links, path: path.join(":"), ..self.found }
    }
}
