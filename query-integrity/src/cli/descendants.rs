//! Ends every process that this one has started, and those that they have. Only Linux lets a process
//! keep hold of one that has made itself a daemon; elsewhere these functions do nothing.

#[cfg(target_os = "linux")]
pub(super) use self::linux::*;

#[cfg(not(target_os = "linux"))]
pub(super) fn adopt_orphans() {}

#[cfg(not(target_os = "linux"))]
pub(super) fn wait_for_all() {}

#[cfg(not(target_os = "linux"))]
pub(super) fn end_all() {}

#[cfg(target_os = "linux")]
mod linux {
    use std::time::{Duration, Instant};

    use rustix::process::{self, Pid, Signal, WaitOptions};

    /// How long descendants get between SIGTERM and SIGKILL. After as long again we give up, since
    /// we evidently may not kill what is left.
    const TIME_TO_END: Duration = Duration::from_secs(2);

    /// From now on, a descendant whose parent ends becomes a child of this process.
    pub(in crate::cli) fn adopt_orphans() {
        let _ = process::set_child_subreaper(Some(process::getpid()));
    }

    pub(in crate::cli) fn wait_for_all() {
        while process::wait(WaitOptions::empty()).is_ok() {}
    }

    pub(in crate::cli) fn end_all() {
        let (started, mut asked) = (Instant::now(), Vec::new());
        // Ending a child makes its own children ours.
        while process::wait(WaitOptions::NOHANG).is_ok() && started.elapsed() < 2 * TIME_TO_END {
            for child in children() {
                if started.elapsed() > TIME_TO_END {
                    let _ = process::kill_process(child, Signal::KILL);
                } else if !asked.contains(&child) {
                    let _ = process::kill_process(child, Signal::TERM);
                    asked.push(child);
                }
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn children() -> Vec<Pid> {
        let ours = std::process::id().to_string();
        let child = |entry: std::fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let status = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            // The parent is the second field after the name, which may hold anything.
            let parent = status.rsplit_once(')')?.1.split_whitespace().nth(1)?;
            (parent == ours).then_some(pid)
        };
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        processes.filter_map(child).collect()
    }
}
