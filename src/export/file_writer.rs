//! Writes the latest page to a textfile, on a thread of its own.

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use super::SharedPage;
use crate::store::textfile::Textfile;

pub struct FileWriter {
    pages: SyncSender<SharedPage>,
    /// The latest page, if the thread was too far behind to take it.
    unsent: Option<SharedPage>,
    thread: JoinHandle<anyhow::Result<()>>,
}

impl FileWriter {
    /// A disk that is full now may not be later, so a failure is told once and writing goes on.
    pub fn start(file: Textfile, tell: fn(&str)) -> io::Result<Self> {
        let (pages, received) = mpsc::sync_channel(1);
        let write = move || write_each(&file, received, tell);
        let thread = thread::Builder::new().name("textfile".into()).spawn(write)?;
        Ok(Self { pages, unsent: None, thread })
    }

    pub fn publish(&mut self, page: SharedPage) {
        self.unsent = self.pages.try_send(page.clone()).is_err().then_some(page);
    }

    /// Waits for the last page, and fails if that was not written.
    pub fn finish(self) -> anyhow::Result<()> {
        if let Some(page) = self.unsent {
            let _ = self.pages.send(page);
        }
        drop(self.pages);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn write_each(file: &Textfile, pages: Receiver<SharedPage>, tell: fn(&str)) -> anyhow::Result<()> {
    let mut last = Ok(());
    for page in pages {
        let outcome = file.write(&page);
        match (&last, &outcome) {
            (Ok(()), Err(failure)) => tell(&format!("{failure:#}; it is tried at each interval")),
            (Err(_), Ok(())) => tell("the textfile is being written again"),
            _ => {}
        }
        last = outcome;
    }
    last
}
