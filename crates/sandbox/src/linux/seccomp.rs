//! The system calls that no build or test needs, and that widen the kernel's attack surface.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use crate::Error;

const DENIED: &[i64] = &[
    // Namespaces and mounts.
    libc::SYS_unshare,
    libc::SYS_setns,
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_chroot,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_fsopen,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fspick,
    libc::SYS_mount_setattr,
    libc::SYS_open_by_handle_at,
    // Other processes.
    libc::SYS_ptrace,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    // Kernel services that namespaces do not divide.
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_fanotify_init,
    libc::SYS_syslog,
    libc::SYS_quotactl,
    libc::SYS_acct,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_delete_module,
    libc::SYS_kexec_load,
    libc::SYS_reboot,
    libc::SYS_swapon,
    libc::SYS_swapoff,
];

const NEW_NAMESPACES: [i32; 7] = [
    libc::CLONE_NEWUSER,
    libc::CLONE_NEWNS,
    libc::CLONE_NEWPID,
    libc::CLONE_NEWNET,
    libc::CLONE_NEWIPC,
    libc::CLONE_NEWUTS,
    libc::CLONE_NEWCGROUP,
];

/// Any other family is refused. `AF_VSOCK`, for one, reaches the hypervisor from any network namespace.
const SOCKET_FAMILIES: [i32; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// Calls numbered from here on belong to x32, which would otherwise be a second spelling of each denied call.
const X32: u32 = 0x4000_0000;

/// The filter as bubblewrap reads it.
pub fn filter() -> Result<Vec<u8>, Error> {
    let denials = denials().map_err(|error| Error::Unavailable(format!("seccomp is not available here: {error}")))?;
    let load_call_number = instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0);
    // These get the error on which the C library falls back to another call.
    let fallbacks = [
        (libc::BPF_JGE, X32, libc::ENOSYS),
        // Its flags are behind a pointer, where a filter cannot look.
        (libc::BPF_JEQ, libc::SYS_clone3 as u32, libc::ENOSYS),
        // It could fill the disk between two looks at the limit.
        (libc::BPF_JEQ, libc::SYS_fallocate as u32, libc::EOPNOTSUPP),
    ];
    let fallbacks = fallbacks.into_iter().flat_map(|(comparison, number, errno)| {
        [
            instruction(libc::BPF_JMP | comparison | libc::BPF_K, 1, number),
            instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | errno as u32),
        ]
    });
    let program = [load_call_number].into_iter().chain(fallbacks).chain(denials);
    Ok(program.flat_map(|op| [&op.code.to_ne_bytes()[..], &[op.jt, op.jf], &op.k.to_ne_bytes()].concat()).collect())
}

fn instruction(code: u32, skip_if_false: u8, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k }
}

fn denials() -> Result<BpfProgram, BackendError> {
    let first_argument = |test, value: i32| SeccompCondition::new(0, SeccompCmpArgLen::Dword, test, value as u64);
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = DENIED.iter().map(|call| (*call, Vec::new())).collect();
    let has_flag = |flag| SeccompRule::new(vec![first_argument(SeccompCmpOp::MaskedEq(flag as u64), flag)?]);
    rules.insert(libc::SYS_clone, NEW_NAMESPACES.into_iter().map(has_flag).collect::<Result<_, _>>()?);
    let other_family = SOCKET_FAMILIES.map(|family| first_argument(SeccompCmpOp::Ne, family));
    let other_family = SeccompRule::new(other_family.into_iter().collect::<Result<_, _>>()?)?;
    rules.insert(libc::SYS_socket, vec![other_family.clone()]);
    rules.insert(libc::SYS_socketpair, vec![other_family]);
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?.try_into()
}
