//! Keeps a launched command's output off the screen, and prints all of it afterwards.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read, Seek, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Context;

const TAIL_BYTES: usize = 32 * 1024;
/// A descendant that outlives the command may keep the pipe open for ever.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// Dropping it prints the output, so that a panic does not lose it either.
pub struct Capture {
    shared: Arc<Shared>,
    finished: Receiver<()>,
}

struct Shared {
    spool: Mutex<Spool>,
    released: Condvar,
}

struct Spool {
    /// Gone once it has been printed: later output passes straight through.
    file: Option<File>,
    length: u64,
    tail: VecDeque<u8>,
    /// Why the command is held up.
    failure: Option<String>,
}

impl Capture {
    /// Takes over those of the command's streams that would reach the terminal.
    pub fn new(command: &mut Command) -> anyhow::Result<Self> {
        let file = tempfile::tempfile()
            .context("cannot keep the command's output; set TMPDIR to a writable directory")?;
        // Not the file itself: `echo > /dev/stderr` would truncate that.
        let (reader, writer) = io::pipe()?;
        if io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        if io::stderr().is_terminal() {
            command.stderr(writer.try_clone()?);
        }
        command.stdout(writer);
        let spool = Spool { file: Some(file), length: 0, tail: VecDeque::new(), failure: None };
        let shared = Arc::new(Shared { spool: Mutex::new(spool), released: Condvar::new() });
        let (running, finished) = mpsc::channel();
        let copier = shared.clone();
        thread::spawn(move || {
            copier.copy(reader);
            drop(running);
        });
        Ok(Self { shared, finished })
    }

    /// The end of the output so far.
    pub fn tail(&self) -> String {
        String::from_utf8_lossy(self.shared.lock().tail.make_contiguous()).into_owned()
    }

    pub fn take_failure(&self) -> Option<String> {
        self.shared.lock().failure.take()
    }

    /// Prints what was kept, and lets the rest through.
    pub fn release(&self) {
        let mut spool = self.shared.lock();
        if let Some(mut file) = spool.file.take() {
            let _ = file
                .rewind()
                .and_then(|()| io::copy(&mut file.take(spool.length), &mut io::stdout()));
            let _ = io::stdout().flush();
        }
        self.shared.released.notify_all();
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.release();
        let _ = self.finished.recv_timeout(LAST_WORDS);
        // A slow terminal may still be taking the last piece.
        drop(self.shared.lock());
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Spool> {
        self.spool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn copy(&self, mut reader: PipeReader) {
        // A whole pipe's worth, so that one read takes all that an ended command left.
        let mut piece = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = reader.read(&mut piece) {
            let piece = &piece[..length];
            let mut spool = self.lock();
            match spool.file.as_mut().map(|file| file.write_all(piece)) {
                Some(Ok(())) => {
                    spool.length += length as u64;
                    spool.tail.extend(piece);
                    let excess = spool.tail.len().saturating_sub(TAIL_BYTES);
                    spool.tail.drain(..excess);
                    continue;
                }
                Some(Err(error)) => {
                    spool.failure = Some(format!(
                        "the command waits, as no more of its output can be kept: {error}; quit to see it"
                    ));
                    let released = self.released.wait_while(spool, |spool| spool.file.is_some());
                    spool = released.unwrap_or_else(PoisonError::into_inner);
                }
                None => {}
            }
            let _ = io::stdout().write_all(piece).and_then(|()| io::stdout().flush());
            drop(spool);
        }
    }
}
