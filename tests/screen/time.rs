//! Stepping through the history of a live run, and through a recording.

use std::sync::Arc;

use pmcwatch::store::recording::{Recording, Writer};
use pmcwatch::tui::player::Player;
use pmcwatch::tui::session::Source;
use pmcwatch::tui::theme::Look;

use crate::rig::Rig;
use crate::script::{self, with_pmu};

/// Longer than the history holds.
const LONG: u64 = 900;

#[test]
fn every_pane_follows_a_step_back() {
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    let mut then = Rig::new(with_pmu(1, &["cpu"]), Look::default());
    then.run(19);
    rig.press("[ Left").shows("FROZEN 00:19 of 00:30").shows("IPC 2.00");
    let under_header = |rig: &Rig| rig.picture(120, 36).split_once('\n').unwrap().1.to_owned();
    assert_eq!(under_header(&rig), under_header(&then));
    rig.run(2).press("] Right Right Right").shows("FROZEN 00:32");
    rig.press("Right").shows("LIVE 00:32").press("{").shows("FROZEN 00:01");
}

#[test]
fn old_intervals_go_and_their_counts_stay_in_the_totals() {
    let mut rig = Rig::new(with_pmu(1, &["cpu"]), Look::default());
    rig.run(LONG).shows("task-clock 2.00s 1620s");
    rig.press("{").shows("oldest interval that is kept").lacks("FROZEN 00:");
}

struct Replay {
    rig: Rig,
    player: Player,
}

impl Replay {
    /// Paused on the first interval. `damage` is given the file's bytes.
    fn new(seconds: u64, damage: impl FnOnce(&mut Vec<u8>)) -> Self {
        let (folder, setup) = (tempfile::tempdir().unwrap(), Arc::new(with_pmu(1, &["cpu"])));
        let path = folder.path().join("run");
        let mut writer = Writer::create(&path, false, Some("a script".into())).unwrap();
        for nth in 1..=seconds {
            writer.append(&setup, &script::sample(&setup, nth)).unwrap();
        }
        writer.finish().unwrap();
        let mut bytes = std::fs::read(path).unwrap();
        damage(&mut bytes);
        let mut player = Player::new(Recording::from_bytes("the run", bytes).unwrap());
        let rig = Rig::fed(player.feed().unwrap(), (*setup).clone(), Look::default());
        let mut replay = Self { rig, player };
        replay.press("Space");
        replay
    }

    fn press(&mut self, keys: &str) -> &mut Rig {
        let app = &mut self.rig.press(keys).app;
        for (id, order) in app.outbox.take_orders() {
            self.player.obey(id, order, app);
        }
        while self.player.advance(app).is_some() {}
        self.rig.shows("a script")
    }
}

#[test]
fn a_seek_beyond_the_history_gives_the_totals_of_the_live_run() {
    let mut replay = Replay::new(LONG, |_| {});
    replay.press("}").shows("END 15:00").shows("task-clock 1.80s 1620s").shows("whole run");
    replay.press("{ ] ] ] Left").shows("PAUSED 00:30").shows("task-clock 2.00s 54.0s");
    replay.press("[").shows("PAUSED 00:20").shows("task-clock 2.00s 36.0s");
}

#[test]
fn it_plays_to_the_end_and_then_from_the_start() {
    let mut replay = Replay::new(30, |_| {});
    replay.press("++++++++ Space").shows("END 00:30");
    replay.press("Space Space").shows("PAUSED 00:01");
}

#[test]
fn a_torn_or_damaged_recording_shows_what_came_before() {
    let mut torn = Replay::new(30, |bytes| bytes.truncate(bytes.len() - 40));
    torn.press("]").shows("PAUSED 00:11").shows("is cut short");
    // A byte inside the figures of an interval near the end.
    let mut damaged = Replay::new(30, |bytes| *bytes.iter_mut().nth_back(1500).unwrap() ^= 1);
    damaged.press("]").shows("is damaged");
    damaged.press("}").shows("cover the last 29s");
}
