//! Keeps a launched command's output off the screen, and prints all of it afterwards.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read, Seek, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use signal_hook::consts::SIGXFSZ;

use crate::kernel::signals;

const TAIL_BYTES: usize = 32 * 1024;
/// Once the file takes no more, this much of the rest is kept in memory.
const UNSAVED_MB: usize = 16;
/// A descendant that outlives the command may keep the pipe open for ever.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// Dropping it prints the output, so that a panic does not lose it either.
pub struct Capture {
    spool: Arc<Mutex<Spool>>,
    /// Nothing is sent: it closes when the pipe does.
    finished: Receiver<()>,
}

#[derive(Default)]
struct Spool {
    /// Gone once it has been printed: later output passes straight through.
    file: Option<File>,
    saved_bytes: u64,
    /// What came after the first failed write to the file.
    unsaved_bytes: usize,
    tail: VecDeque<u8>,
    /// What the user has yet to be told.
    failure: Option<String>,
}

impl Capture {
    /// Takes over those of the command's streams that would reach the terminal.
    pub fn new(command: &mut Command) -> anyhow::Result<Self> {
        let file = tempfile::tempfile()
            .context("cannot keep the command's output; set TMPDIR to a writable directory")?;
        // The command can reach a file size limit before the screen catches its signals.
        signals::keep_ignored(command, &[SIGXFSZ]);
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        // Not the file itself: `echo > /dev/stderr` would truncate that.
        let (reader, writer) = io::pipe()?;
        if io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        if io::stderr().is_terminal() {
            command.stderr(writer.try_clone()?);
        }
        command.stdout(writer);
        let spool = Arc::new(Mutex::new(Spool { file: Some(file), ..Spool::default() }));
        let (running, finished) = mpsc::channel();
        let shared = spool.clone();
        thread::spawn(move || {
            copy(reader, &shared);
            drop(running);
        });
        Ok(Self { spool, finished })
    }

    /// The end of the output so far.
    pub fn tail(&self) -> String {
        String::from_utf8_lossy(lock(&self.spool).last(TAIL_BYTES)).into_owned()
    }

    pub fn take_failure(&self) -> Option<String> {
        lock(&self.spool).failure.take()
    }

    /// Prints what was kept, and lets the rest through.
    pub fn release(&self) {
        let _ = lock(&self.spool).print();
    }

    /// Blocks until the command, and all that it has started, can print no more.
    pub fn wait_for_end(&self) {
        let _ = self.finished.recv();
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.release();
        let _ = self.finished.recv_timeout(LAST_WORDS);
        // A slow terminal may still be taking the last piece.
        drop(lock(&self.spool));
    }
}

fn lock(spool: &Mutex<Spool>) -> MutexGuard<'_, Spool> {
    spool.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Reads to the end whatever fails: a full pipe would stop the command, and a closed one kill it.
fn copy(mut reader: PipeReader, spool: &Mutex<Spool>) {
    // A whole pipe's worth, so that one read takes all that an ended command left.
    let mut piece = vec![0; 64 * 1024];
    loop {
        match reader.read(&mut piece) {
            Ok(length @ 1..) => lock(spool).add(&piece[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}

impl Spool {
    fn add(&mut self, piece: &[u8]) {
        let Some(file) = &mut self.file else {
            let _ = io::stdout().write_all(piece).and_then(|()| io::stdout().flush());
            return;
        };
        if self.unsaved_bytes > 0 {
            self.unsaved_bytes += piece.len();
        } else if let Err(error) = file.write_all(piece) {
            self.unsaved_bytes = piece.len();
            self.failure = Some(format!(
                "the command's output cannot be saved: {error}; the command runs on, and the \
                 last {UNSAVED_MB} MB of the rest are kept"
            ));
        } else {
            self.saved_bytes += piece.len() as u64;
        }
        self.tail.extend(piece);
        let limit = self.unsaved_bytes.clamp(TAIL_BYTES, UNSAVED_MB << 20);
        self.tail.drain(..self.tail.len().saturating_sub(limit));
    }

    /// At most `count` bytes from the end of the output.
    fn last(&mut self, count: usize) -> &[u8] {
        let tail = self.tail.make_contiguous();
        &tail[tail.len().saturating_sub(count)..]
    }

    fn print(&mut self) -> io::Result<()> {
        let Some(mut file) = self.file.take() else { return Ok(()) };
        let mut out = io::stdout().lock();
        file.rewind()?;
        io::copy(&mut file.take(self.saved_bytes), &mut out)?;
        if let lost @ 1.. = self.unsaved_bytes.saturating_sub(self.tail.len()) {
            writeln!(out, "\npmcwatch: {lost} bytes of output could not be kept here")?;
        }
        out.write_all(self.last(self.unsaved_bytes))?;
        out.flush()
    }
}
