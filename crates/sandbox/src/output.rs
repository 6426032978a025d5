//! How a command ended.

use std::fmt;
use std::time::Duration;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    pub exit: Exit,
    /// Standard output and error as they came: at most 32 KB, from both ends.
    pub text: String,
    pub duration: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// A crash shows as the shell reports it, such as 139 for a segmentation fault.
    Code(i32),
    TimedOut,
    Killed(Kill),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kill {
    Memory,
    Processes,
    Disk,
    /// SIGKILL or SIGTERM, for a reason that the sandbox does not know.
    Signal,
}

impl Exit {
    pub fn code(self) -> Option<i32> {
        match self {
            Self::Code(code) => Some(code),
            Self::TimedOut | Self::Killed(_) => None,
        }
    }

    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exited with {code}"),
            Self::TimedOut => formatter.write_str("timed out"),
            Self::Killed(Kill::Memory) => formatter.write_str("was killed at the memory limit"),
            Self::Killed(Kill::Processes) => formatter.write_str("was stopped at the limit on processes"),
            Self::Killed(Kill::Disk) => formatter.write_str("was killed at the disk limit"),
            Self::Killed(Kill::Signal) => formatter.write_str("was killed"),
        }
    }
}
