//! Finds out whether commands can run here, and if not, what to change.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::layer::Layer;
use super::{During, Sandbox, namespaces, view};
use crate::{Command, Error, Isolation, Spec, Storage};

/// Checks from inside that the filter is on, and that an overlay takes writes.
const SELF_CHECK: &str = "grep -q '^Seccomp:.2' /proc/self/status && echo >file && git --version";

impl Sandbox {
    /// Runs a command over an overlay in `folder`, which should be on the same file system as the workspaces.
    pub async fn probe(&self, folder: &Path) -> Result<Isolation, Error> {
        // Of an earlier probe, if its process was killed.
        self.remove_abandoned_layers(folder);
        let outcome = async {
            let empty = Layer::create(&self.0, folder).during(format!("write to {}", folder.display()))?;
            let session = self.session(Spec::new(Storage::Overlay(vec![empty.path()]), folder.to_owned())).await?;
            let output = session.run(Command::new(SELF_CHECK, Duration::from_secs(60))).await;
            session.close().await;
            output
        };
        match outcome.await {
            Ok(output) if output.exit.success() => Ok(Isolation { cgroups: self.0.cgroups.is_some() }),
            Ok(output) => {
                Err(Error::Unavailable(format!("the sandbox's own check {}: {}", output.exit, output.text.trim())))
            }
            Err(error) => {
                let setting = |name: &str| fs::read_to_string(Path::new("/proc/sys").join(name)).ok();
                Err(match remedy(&error, self.0.user.is_some(), setting) {
                    Some(remedy) => Error::Unavailable(format!("{error}. {remedy}")),
                    None => error,
                })
            }
        }
    }
}

fn remedy(error: &Error, as_root: bool, setting: impl Fn(&str) -> Option<String>) -> Option<String> {
    let text = error.to_string();
    let is = |name: &str, value: &str| setting(name).is_some_and(|found| found.trim() == value);
    let did_not_start = text.contains("bwrap:") || text.contains(namespaces::CREATE);
    let remedy = if text.contains("Unknown option") {
        "Install bubblewrap 0.8 or later"
    } else if text.contains("not implemented") {
        "The sandbox needs Linux 5.12 or later"
    } else if text.contains(view::MOUNT_OVERLAY) {
        "Put the data folder on ext4, XFS or Btrfs; in a container that means a volume"
    } else if !did_not_start {
        return None;
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        let program = std::env::current_exe().unwrap_or_default();
        return Some(format!(
            "AppArmor restricts user namespaces here: write `abi <abi/4.0>, profile plori {program:?} \
             flags=(unconfined) {{ userns, }}` to /etc/apparmor.d/plori and load it with \
             `apparmor_parser -r /etc/apparmor.d/plori`"
        ));
    } else if is("kernel/unprivileged_userns_clone", "0") {
        "Allow user namespaces with `sysctl kernel.unprivileged_userns_clone=1`"
    } else if is("user/max_user_namespaces", "0") {
        "Allow user namespaces with `sysctl user.max_user_namespaces=15000`"
    } else if as_root && text.contains(namespaces::CREATE) {
        "Root needs CAP_SYS_ADMIN for this; in a container, grant that or run as an ordinary user"
    } else {
        "A container needs unconfined seccomp and AppArmor profiles and an unmasked /proc; a systemd unit must not \
         restrict namespaces or protect the kernel's tunables"
    };
    Some(remedy.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_says_what_to_change() {
        for (message, restricted, expected) in [
            ("bwrap: setting up uid map: Permission denied", true, "apparmor_parser -r"),
            ("bwrap: Unknown option --disable-userns", true, "bubblewrap 0.8"),
            ("bwrap: Can't mount proc on /newroot/proc: Operation not permitted", false, "unmasked /proc"),
            ("the sandbox could not mount an overlay: Invalid argument", false, "a volume"),
        ] {
            let setting = |name: &str| (restricted && name.contains("apparmor")).then(|| "1\n".to_owned());
            let remedy = remedy(&Error::Unavailable(message.into()), false, setting).unwrap();
            assert!(remedy.contains(expected), "{message}: {remedy}");
        }
    }
}
