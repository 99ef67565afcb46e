//! The scheduler's last figures of each thread that exits, from the kernel's taskstats interface.
//! procfs forgets them with the thread. It needs `CAP_NET_ADMIN`, outside any container.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, setsockopt, socket,
    sockopt,
};

use super::thread_times::ThreadTimes;

/// Room for several thousand exits between two calls of `drain`.
const BUFFER_BYTES: usize = 8 << 20;
/// Those of netlink and of generic netlink.
const HEADERS_BYTES: usize = 16 + 4;

// From linux/taskstats.h.
const COMMAND_GET: u8 = 1;
const REGISTER_CPUS: u16 = 3;
const STATS: u16 = 3;
const THREAD: u16 = 4;

#[derive(Debug)]
pub struct ExitStats {
    socket: OwnedFd,
}

impl ExitStats {
    /// `cpus` is a list such as `0-7`.
    pub fn listen(cpus: &str) -> io::Result<Self> {
        let (flags, protocol) = (SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkGeneric);
        let stats =
            Self { socket: socket(AddressFamily::Netlink, SockType::Raw, flags, protocol)? };
        setsockopt(&stats.socket, sockopt::RcvBufForce, &BUFFER_BYTES)?;
        let (controller, name) = (libc::GENL_ID_CTRL as u16, libc::CTRL_ATTR_FAMILY_NAME as u16);
        stats.request(controller, libc::CTRL_CMD_GETFAMILY as u8, name, "TASKSTATS")?;
        let mut buffer = [0; 1024];
        let reply = stats.receive(&mut buffer)?;
        let family =
            attribute(reply, libc::CTRL_ATTR_FAMILY_ID as u16).and_then(|id| id.first_chunk());
        let family = u16::from_ne_bytes(*family.ok_or(io::ErrorKind::Unsupported)?);
        // Should the kernel refuse this, no figure ever comes.
        stats.request(family, COMMAND_GET, REGISTER_CPUS, cpus)?;
        Ok(stats)
    }

    fn request(&self, family: u16, command: u8, key: u16, text: &str) -> io::Result<()> {
        let attribute_bytes = 4 + text.len() + 1;
        let length = HEADERS_BYTES + attribute_bytes.next_multiple_of(4);
        let mut message = Vec::from((length as u32).to_ne_bytes());
        message.extend(family.to_ne_bytes());
        message.extend((libc::NLM_F_REQUEST as u16).to_ne_bytes());
        message.extend([0; 8]);
        message.extend([command, 1, 0, 0]);
        message.extend((attribute_bytes as u16).to_ne_bytes());
        message.extend(key.to_ne_bytes());
        message.extend(text.as_bytes());
        message.resize(length, 0);
        send(self.socket.as_raw_fd(), &message, MsgFlags::empty())?;
        Ok(())
    }

    /// The attributes of the next message. It never waits.
    fn receive<'a>(&self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        let length = recv(self.socket.as_raw_fd(), buffer, MsgFlags::MSG_DONTWAIT)?;
        Ok(buffer.get(HEADERS_BYTES..length).unwrap_or_default())
    }

    /// Each thread of the machine that has exited since the last call, by its id.
    pub fn drain(&self, mut visit: impl FnMut(u32, ThreadTimes)) {
        let mut buffer = [0; 4096];
        loop {
            match self.receive(&mut buffer) {
                Ok(message) => {
                    let stats = attribute(message, THREAD).and_then(|both| attribute(both, STATS));
                    if let Some((tid, times)) = stats.and_then(parse) {
                        visit(tid, times);
                    }
                }
                // Some were dropped, and later ones follow.
                Err(error) if error.raw_os_error() == Some(libc::ENOBUFS) => {}
                Err(_) => return,
            }
        }
    }
}

fn attribute(mut bytes: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let &[l0, l1, k0, k1] = bytes.first_chunk()?;
        let length = usize::from(u16::from_ne_bytes([l0, l1]));
        let value = bytes.get(4..length)?;
        if u16::from_ne_bytes([k0, k1]) & libc::NLA_TYPE_MASK as u16 == wanted {
            return Some(value);
        }
        bytes = bytes.get(length.next_multiple_of(4)..)?;
    }
}

/// `struct taskstats` grows at its end, so these offsets hold for every version.
fn parse(stats: &[u8]) -> Option<(u32, ThreadTimes)> {
    let at = |offset: usize| Some(u64::from_ne_bytes(*stats.get(offset..)?.first_chunk()?));
    let tid = u32::from_ne_bytes(*stats.get(128..)?.first_chunk()?);
    let times = ThreadTimes {
        waited_ns: at(24)?,
        io_wait_ns: at(40)?,
        ran_ns: at(72)?,
        user_ns: at(152)? * 1000,
        kernel_ns: at(160)? * 1000,
        io_bytes: Some((at(248)?, at(256)?)),
        voluntary_switches: at(272)?,
        forced_switches: at(280)?,
    };
    // A kernel without delay accounting leaves the scheduler's figures at 0.
    (times.ran_ns > 0).then_some((tid, times))
}
