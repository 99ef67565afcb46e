//! The terminal: its modes, its keys and signals, and a writer that may stall without stalling us.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use crossterm::event::{self, Event, KeyEvent};
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, queue};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::mouse::{self, Gesture};

/// How long a stalled terminal may hold up an exit.
const PATIENCE: Duration = Duration::from_secs(2);
/// Serial consoles report a size of 0.
const UNKNOWN_SIZE: Rect = Rect::new(0, 0, 80, 24);

/// Whether there is a screen to draw on and a keyboard to read.
pub fn is_available() -> bool {
    io::stdout().is_terminal()
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
        && (io::stdin().is_terminal() || File::open("/dev/tty").is_ok())
}

#[derive(Debug)]
pub enum Input {
    Key(KeyEvent),
    Mouse(Gesture),
    Signal(i32),
    /// Some thread has panicked, and the terminal is already restored.
    Panic,
}

/// Dropping it restores the terminal, and so does a panic on any thread.
pub struct Terminal {
    line: Arc<Line>,
    shown: Buffer,
    next: Buffer,
}

/// The way to the terminal, shared with the panic hook.
struct Line {
    queue: Sender<Vec<u8>>,
    unwritten: Arc<AtomicUsize>,
    entered: AtomicBool,
    reports_mouse: bool,
}

impl Terminal {
    /// `deliver` is called on other threads, and answers whether anyone still listens.
    pub fn open(
        reports_mouse: bool,
        deliver: impl Fn(Input) -> bool + Clone + Send + Sync + 'static,
    ) -> io::Result<Self> {
        watch_signals(deliver.clone())?;
        let line = Arc::new(Line::open(reports_mouse)?);
        let (hooked, tell, report) = (line.clone(), deliver.clone(), panic::take_hook());
        panic::set_hook(Box::new(move |panic| {
            hooked.leave();
            report(panic);
            tell(Input::Panic);
        }));
        let mut terminal = Self { line, shown: Buffer::default(), next: Buffer::default() };
        terminal.enter()?;
        watch_keys(deliver.clone());
        watch_hang_up(deliver);
        Ok(terminal)
    }

    /// Takes the screen, or takes it back from whoever used it while we were stopped.
    pub fn enter(&mut self) -> io::Result<()> {
        // crossterm does nothing while it believes that the mode is raw already.
        terminal::disable_raw_mode()?;
        terminal::enable_raw_mode()?;
        self.line.entered.store(true, Ordering::SeqCst);
        let mut bytes = Vec::new();
        queue!(bytes, terminal::EnterAlternateScreen, terminal::DisableLineWrap, cursor::Hide)?;
        if self.line.reports_mouse {
            bytes.extend(mouse::START_REPORTS.bytes());
        }
        self.line.send(bytes);
        self.forget();
        Ok(())
    }

    pub fn leave(&self) {
        self.line.leave();
    }

    /// Makes the next `draw` paint everything.
    pub fn forget(&mut self) {
        self.shown.resize(Rect::ZERO);
    }

    /// Sends what has changed. Returns false, and draws nothing, while the last picture is still
    /// on its way.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer)) -> io::Result<bool> {
        if !self.line.entered.load(Ordering::SeqCst) || self.line.is_busy() {
            return Ok(false);
        }
        let area = terminal::window_size().map(|size| Rect::new(0, 0, size.columns, size.rows));
        let area = area.ok().filter(|area| !area.is_empty()).unwrap_or(UNKNOWN_SIZE);
        let mut bytes = Vec::new();
        if self.shown.area != area {
            (self.shown, self.next) = (Buffer::empty(area), Buffer::empty(area));
            queue!(bytes, Clear(ClearType::All))?;
        }
        self.next.reset();
        paint(&mut self.next);
        CrosstermBackend::new(&mut bytes).draw(self.shown.diff_iter(&self.next))?;
        std::mem::swap(&mut self.shown, &mut self.next);
        self.line.send(bytes);
        Ok(true)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.leave();
    }
}

impl Line {
    fn open(reports_mouse: bool) -> io::Result<Self> {
        let mut screen = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let (queue, queued) = mpsc::channel::<Vec<u8>>();
        let unwritten = Arc::new(AtomicUsize::new(0));
        let left = unwritten.clone();
        thread::spawn(move || {
            for bytes in queued {
                // A write fails once the terminal has hung up, which `watch_hang_up` reports.
                let _ = screen.write_all(&bytes);
                left.fetch_sub(1, Ordering::SeqCst);
            }
        });
        Ok(Self { queue, unwritten, entered: AtomicBool::new(false), reports_mouse })
    }

    fn send(&self, bytes: Vec<u8>) {
        self.unwritten.fetch_add(1, Ordering::SeqCst);
        let _ = self.queue.send(bytes);
    }

    fn is_busy(&self) -> bool {
        self.unwritten.load(Ordering::SeqCst) > 0
    }

    fn leave(&self) {
        if !self.entered.swap(false, Ordering::SeqCst) {
            return;
        }
        let mut bytes = Vec::new();
        if self.reports_mouse {
            bytes.extend(mouse::STOP_REPORTS.bytes());
        }
        let _ =
            queue!(bytes, terminal::EnableLineWrap, terminal::LeaveAlternateScreen, cursor::Show);
        self.send(bytes);
        let started = Instant::now();
        while self.is_busy() && started.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(1));
        }
        let _ = terminal::disable_raw_mode();
    }
}

fn watch_signals(deliver: impl Fn(Input) -> bool + Send + 'static) -> io::Result<()> {
    let mut signals =
        Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT, SIGWINCH, SIGXFSZ])?;
    thread::spawn(move || {
        // Once SIGXFSZ is caught, a file size limit is a failed write.
        for signal in signals.forever().filter(|signal| *signal != SIGXFSZ) {
            // After the screen has closed, a second Ctrl-C must end a wait for the command.
            if !deliver(Input::Signal(signal)) {
                let _ = emulate_default_handler(signal);
            }
        }
    });
    Ok(())
}

fn watch_keys(deliver: impl Fn(Input) -> bool + Send + 'static) {
    thread::spawn(move || {
        while let Ok(event) = event::read() {
            let input = match event {
                Event::Key(key) => Some(Input::Key(key)),
                Event::Mouse(event) => Gesture::of(event).map(Input::Mouse),
                _ => None,
            };
            if let Some(input) = input
                && !deliver(input)
            {
                return;
            }
        }
        deliver(Input::Signal(SIGHUP));
    });
}

/// SIGHUP only reaches some of a terminal's users, and crossterm spins on a closed one.
fn watch_hang_up(deliver: impl Fn(Input) -> bool + Send + 'static) {
    thread::spawn(move || {
        let screen = io::stdout();
        let mut watched = [PollFd::new(screen.as_fd(), PollFlags::empty())];
        while poll(&mut watched, PollTimeout::NONE) == Err(nix::Error::EINTR) {}
        deliver(Input::Signal(SIGHUP));
    });
}
