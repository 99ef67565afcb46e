//! The screen's state with scripted samples, keys by name, and pictures as text.

use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use pmcwatch::analysis::setup::Setup;
use pmcwatch::analysis::snapshot::Snapshot;
use pmcwatch::sampler::{Control, Request, Update};
use pmcwatch::tui::app::App;
use pmcwatch::tui::feed::{Feed, Live, Order};
use pmcwatch::tui::theme::Look;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::script;

pub struct Rig {
    pub app: App,
    pub setup: Arc<Setup>,
    seconds: u64,
}

impl Rig {
    pub fn new(setup: Setup, look: Look) -> Self {
        let request = Request { target: setup.target.clone(), ..Request::default() };
        let live = Live { request, interval: Duration::from_secs(1), ..Live::default() };
        let mut rig = Self::fed(Feed::Live(live), setup, look);
        rig.app.receive(Update::Attached(rig.setup.clone()));
        rig
    }

    pub fn fed(feed: Feed, setup: Setup, look: Look) -> Self {
        Self { app: App::new(feed, look, Arc::new(drop)), setup: setup.into(), seconds: 0 }
    }

    /// After 30 seconds, of which the last 11 are backend bound.
    pub fn running(setup: Setup) -> Self {
        let mut rig = Self::new(setup, Look::default());
        rig.run(30);
        rig
    }

    pub fn run(&mut self, seconds: u64) -> &mut Self {
        for _ in 0..seconds {
            self.second(|_| {});
        }
        self
    }

    /// One more sample, changed from the script's.
    pub fn second(&mut self, change: impl FnOnce(&mut Snapshot)) -> &mut Self {
        self.seconds += 1;
        let mut sample = script::sample(&self.setup, self.seconds);
        change(&mut sample);
        self.app.receive(Update::Snapshot(self.setup.clone(), sample.into()));
        self
    }

    /// Keys by name, such as `Tab Down Enter z`. Any other word is typed letter by letter.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for word in keys.split(' ') {
            let codes = match word {
                "Space" => vec![KeyCode::Char(' ')],
                "Tab" => vec![KeyCode::Tab],
                "Enter" => vec![KeyCode::Enter],
                "Esc" => vec![KeyCode::Esc],
                "Up" => vec![KeyCode::Up],
                "Down" => vec![KeyCode::Down],
                "Left" => vec![KeyCode::Left],
                "Right" => vec![KeyCode::Right],
                "Home" => vec![KeyCode::Home],
                "End" => vec![KeyCode::End],
                letters => letters.chars().map(KeyCode::Char).collect(),
            };
            codes.into_iter().for_each(|code| self.app.press(KeyEvent::from(code)));
        }
        self
    }

    pub fn buffer(&self, width: u16, height: u16) -> Buffer {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        self.app.draw(&mut buffer);
        buffer
    }

    pub fn picture(&self, width: u16, height: u16) -> String {
        let buffer = self.buffer(width, height);
        let row = |cells: &[ratatui::buffer::Cell]| {
            cells.iter().map(|cell| cell.symbol()).collect::<String>()
        };
        let rows: Vec<String> =
            buffer.content.chunks(width.into()).map(|cells| row(cells).trim_end().into()).collect();
        rows.join("\n")
    }

    /// The first row at 120×36 that holds `words`, with runs of spaces made one.
    #[track_caller]
    pub fn row(&self, words: &str) -> String {
        let picture = self.picture(120, 36);
        let mut rows =
            picture.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "));
        rows.find(|row| row.contains(words)).unwrap_or_else(|| panic!("no {words:?} in\n{picture}"))
    }

    #[track_caller]
    pub fn shows(&mut self, words: &str) -> &mut Self {
        self.row(words);
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, words: &str) -> &mut Self {
        let picture = self.picture(120, 36);
        assert!(!picture.contains(words), "{words:?} is in\n{picture}");
        self
    }

    /// Answers the latest order for a change as the sampler would, and gives what was asked.
    #[track_caller]
    pub fn grant(&mut self) -> Request {
        let request = self.app.take_orders().into_iter().rev().find_map(|order| match order {
            Order::Sampler(Control::Replace(request)) => Some(request),
            _ => None,
        });
        self.setup = Setup { serial: self.setup.serial + 1, ..(*self.setup).clone() }.into();
        self.app.receive(Update::Attached(self.setup.clone()));
        request.expect("a change should have been ordered")
    }

    /// The orders since the last call, as text.
    pub fn orders(&mut self) -> String {
        format!("{:?}", self.app.take_orders())
    }
}
