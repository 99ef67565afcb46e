//! A program on a pseudo-terminal, and the screen that a user would see.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{FlowArg, LocalFlags, tcflow, tcgetattr};
use nix::unistd::Pid;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use tempfile::TempDir;
use vt100::MouseProtocolMode;

use crate::support::{PATIENCE, PRODUCT, wait_until};

/// The program is killed on drop.
pub struct Pty {
    child: Box<dyn Child + Send + Sync>,
    master: Option<Master>,
    slave: File,
    parser: vt100::Parser,
    /// Every byte that the program has sent.
    pub bytes: Vec<u8>,
    /// Its working directory.
    pub folder: TempDir,
}

struct Master {
    control: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
}

/// The rows of a screen, with runs of spaces made one.
pub fn text_of(screen: &vt100::Screen) -> String {
    let tidy = |row: String| row.split_whitespace().collect::<Vec<_>>().join(" ");
    screen.rows(0, screen.size().1).map(tidy).collect::<Vec<_>>().join("\n")
}

impl Pty {
    /// The product at 120×36, with `words` split at spaces.
    pub fn pmcwatch(words: &str) -> Self {
        Self::start(PRODUCT.as_ref(), &words.split_whitespace().collect::<Vec<_>>())
    }

    pub fn start(program: &Path, arguments: &[&str]) -> Self {
        let size = PtySize { cols: 120, rows: 36, ..PtySize::default() };
        let pair = native_pty_system().openpty(size).unwrap();
        let folder = TempDir::new().unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(arguments);
        command.cwd(folder.path());
        command.env("TERM", "xterm-256color");
        command.env("TMPDIR", folder.path());
        command.env("XDG_CONFIG_HOME", "/nonexistent");
        command.env("XDG_DATA_HOME", "/nonexistent");
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_NOCTTY);
        let slave = options.open(pair.master.tty_name().unwrap()).unwrap();
        let (sender, output) = mpsc::channel();
        let mut reader = pair.master.try_clone_reader().unwrap();
        std::thread::spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut piece)
                && sender.send(piece[..length].to_vec()).is_ok()
            {}
        });
        let keys = pair.master.take_writer().unwrap();
        Self {
            child: pair.slave.spawn_command(command).unwrap(),
            master: Some(Master { control: pair.master, keys, output }),
            slave,
            parser: vt100::Parser::new(size.rows, size.cols, 0),
            bytes: Vec::new(),
            folder,
        }
    }

    fn master(&mut self) -> &mut Master {
        self.master.as_mut().expect("the terminal has hung up")
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
        self
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.master().keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Presses and releases a button, as xterm numbers them, on the first cell of `words`.
    #[track_caller]
    pub fn click(&mut self, button: u8, words: &str) -> &mut Self {
        let screen = self.shows(words).parser.screen();
        let place = |(y, row): (u32, String)| {
            Some(format!("{};{y}", row.split_once(words)?.0.chars().count() + 1))
        };
        let place = (1..).zip(screen.rows(0, screen.size().1)).find_map(place).unwrap();
        self.press(&format!("\x1b[<{button};{place}M"));
        // The wheel's buttons are never released.
        if button < 64 {
            self.press(&format!("\x1b[<{button};{place}m"));
        }
        self
    }

    pub fn mouse_reports(&self) -> MouseProtocolMode {
        self.parser.screen().mouse_protocol_mode()
    }

    /// Writes to the terminal, as another program would.
    pub fn scribble(&mut self, text: &str) -> &mut Self {
        self.slave.write_all(text.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        // The emulator needs two cells for a wide character.
        self.parser.screen_mut().set_size(rows.max(2), cols.max(2));
        self.master().control.resize(PtySize { cols, rows, ..PtySize::default() }).unwrap();
        self
    }

    /// While stalled, every write to the terminal blocks, as after Ctrl-S.
    pub fn stall(&mut self, stalled: bool) -> &mut Self {
        tcflow(&self.slave, if stalled { FlowArg::TCOOFF } else { FlowArg::TCOON }).unwrap();
        self
    }

    /// Closes the terminal, once the program next writes to it.
    pub fn hang_up(&mut self) -> &mut Self {
        self.master = None;
        self
    }

    pub fn text(&self) -> String {
        text_of(self.parser.screen())
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, condition: impl Fn(&Self) -> bool) -> &mut Self {
        let start = Instant::now();
        while !condition(self) {
            assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}:\n{}", self.text());
            if let Ok(piece) = self.master().output.recv_timeout(PATIENCE / 3000) {
                self.parser.process(&piece);
                self.bytes.extend(piece);
            }
        }
        self
    }

    #[track_caller]
    pub fn shows(&mut self, words: &str) -> &mut Self {
        self.until(&format!("{words:?}"), |pty| pty.text().contains(words))
    }

    #[track_caller]
    pub fn loses(&mut self, words: &str) -> &mut Self {
        self.until(&format!("the end of {words:?}"), |pty| !pty.text().contains(words))
    }

    /// Whether it echoes and edits lines, as a shell expects.
    pub fn is_cooked(&self) -> bool {
        let usual = LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG;
        tcgetattr(&self.slave).unwrap().local_flags.contains(usual)
    }

    #[track_caller]
    pub fn restores(&mut self) -> &mut Self {
        self.until("the terminal to be restored", |pty| {
            let screen = pty.parser.screen();
            let has_mouse = pty.mouse_reports() != MouseProtocolMode::None;
            pty.is_cooked() && !screen.alternate_screen() && !screen.hide_cursor() && !has_mouse
        })
    }

    #[track_caller]
    pub fn exits(&mut self, code: u32) -> &mut Self {
        wait_until("the program exits", || self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        assert_eq!((status.exit_code(), status.signal()), (code, None), "{}", self.text());
        self
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal(Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}
