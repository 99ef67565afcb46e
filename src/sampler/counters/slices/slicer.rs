//! Cuts one CPU's counts into the slices that its tasks ran for. It does no I/O.

use crate::kernel::switch_records::{Counts, NO_ID, Occupant, Sample};

/// What one group counted while one task was on the CPU.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slice {
    pub occupant: Occupant,
    /// By `CLOCK_MONOTONIC`: the times of the records before and after its first stretch.
    pub between_ns: (u64, u64),
    pub turn: usize,
    pub counts: Counts,
    /// Other tasks ran in it too.
    pub is_estimate: bool,
}

#[derive(Debug)]
pub struct Slicer {
    /// For each group, the counts up to which it has been cut.
    cut_at: Vec<Counts>,
    /// What has been cut since the last record. The next one says whose it is.
    unowned: Vec<Piece>,
    switches_since_record: u64,
    record_ns: u64,
    /// Some counts since the last record are missing, or belong to unknown tasks.
    is_broken: bool,
    /// Those of this interval, and those after its end.
    slices: Vec<Slice>,
    next_slices: Vec<Slice>,
    is_past_end: bool,
    has_loss: bool,
}

#[derive(Debug)]
struct Piece {
    turn: usize,
    counts: Counts,
    is_past_end: bool,
}

impl Slicer {
    pub fn new(turns: usize) -> Self {
        Self {
            cut_at: vec![Counts::default(); turns],
            unowned: Vec::new(),
            switches_since_record: 0,
            record_ns: 0,
            is_broken: false,
            slices: Vec::new(),
            next_slices: Vec::new(),
            is_past_end: false,
            has_loss: false,
        }
    }

    /// A read, which does not say who is running.
    pub fn cut(&mut self, turn: usize, counts: Counts) {
        let piece = counts.since(&self.cut_at[turn]);
        self.cut_at[turn] = counts;
        self.switches_since_record += piece.switches;
        self.unowned.push(Piece { turn, counts: piece, is_past_end: self.is_past_end });
    }

    /// `may_estimate` says that switches write no records just now.
    pub fn record(&mut self, turn: usize, sample: Sample, may_estimate: bool) {
        self.cut(turn, sample.counts);
        let own_switches = u64::from(!sample.by_timer);
        let is_estimate = std::mem::take(&mut self.switches_since_record) > own_switches;
        let between_ns = (std::mem::replace(&mut self.record_ns, sample.time_ns), sample.time_ns);
        // After a loss, the next record holds all that was missed, and its task is a bystander.
        if std::mem::take(&mut self.is_broken) || (is_estimate && !may_estimate) {
            log::debug!("slices without an owner, up to {:?}: {:?}", sample.occupant, self.unowned);
            self.unowned.clear();
            self.has_loss = true;
        }
        for Piece { turn, counts, is_past_end } in self.unowned.drain(..) {
            let slices = if is_past_end { &mut self.next_slices } else { &mut self.slices };
            add(slices, Slice { occupant: sample.occupant, between_ns, turn, counts, is_estimate });
        }
    }

    /// Records were lost, or the group stood still.
    pub fn break_off(&mut self) {
        (self.is_broken, self.has_loss) = (true, true);
    }

    /// The interval ends at the last cut.
    pub fn end_interval(&mut self) {
        self.is_past_end = true;
    }

    /// The time of the interval for which no record has named a task yet.
    pub fn unowned_ns(&self) -> u64 {
        let pieces = self.unowned.iter().filter(|piece| !piece.is_past_end);
        pieces.map(|piece| piece.counts.clock_ns).sum()
    }

    /// What still has no owner goes to the next interval, if it is no longer than `slack_ns`.
    /// Gives whether some counts of the interval are in no slice.
    pub fn begin_interval(&mut self, slack_ns: u64) -> bool {
        if self.unowned_ns() > slack_ns {
            log::debug!("no record names the task of the last {} ns", self.unowned_ns());
            self.unowned.retain(|piece| piece.is_past_end);
            self.has_loss = true;
        }
        // A cgroup can stay away from a CPU for any number of intervals.
        self.unowned.retain(|piece| piece.counts.clock_ns > 0);
        for piece in &mut self.unowned {
            piece.is_past_end = false;
        }
        self.slices.append(&mut self.next_slices);
        self.is_past_end = false;
        std::mem::take(&mut self.has_loss)
    }

    pub fn take_slices(&mut self) -> impl Iterator<Item = Slice> {
        self.slices.drain(..)
    }
}

/// A few tasks make most switches, so a slice joins a recent one of its task where there is one.
fn add(slices: &mut Vec<Slice>, slice: Slice) {
    const RECENT: usize = 8;
    let is_same = |known: &&mut Slice| (known.occupant, known.turn) == (slice.occupant, slice.turn);
    match slices.iter_mut().rev().take(RECENT).find(is_same) {
        Some(known) if slice.occupant.tid != NO_ID => {
            known.counts.add(&slice.counts);
            known.is_estimate |= slice.is_estimate;
        }
        _ => slices.push(slice),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(clock_ns: u64, switches: u64) -> Counts {
        Counts { clock_ns, switches, values: vec![10 * clock_ns] }
    }

    fn leaves(tid: u32, counts: Counts) -> Sample {
        Sample { occupant: Occupant { tid, ..Occupant::default() }, counts, ..Sample::default() }
    }

    fn seen(tid: u32, counts: Counts) -> Sample {
        Sample { by_timer: true, ..leaves(tid, counts) }
    }

    fn billed(slicer: &mut Slicer) -> Vec<(u32, usize, u64)> {
        let bill = |slice: Slice| (slice.occupant.tid, slice.turn, slice.counts.values[0]);
        slicer.take_slices().map(bill).collect()
    }

    #[test]
    fn a_slice_across_the_end_of_an_interval_is_divided_there() {
        let mut slicer = Slicer::new(1);
        slicer.record(0, leaves(7, counts(3, 1)), false);
        slicer.cut(0, counts(8, 1));
        slicer.end_interval();
        assert_eq!(slicer.unowned_ns(), 5);
        slicer.record(0, seen(9, counts(10, 1)), false);
        assert_eq!(billed(&mut slicer), [(7, 0, 30), (9, 0, 50)]);
        assert!(!slicer.begin_interval(0));
        assert_eq!(billed(&mut slicer), [(9, 0, 20)]);
    }

    #[test]
    fn the_end_of_a_turn_belongs_to_the_task_that_the_next_turn_names() {
        let mut slicer = Slicer::new(2);
        slicer.record(0, leaves(7, counts(3, 1)), false);
        slicer.cut(0, counts(9, 1));
        slicer.record(1, leaves(8, counts(2, 1)), false);
        assert_eq!(billed(&mut slicer), [(7, 0, 30), (8, 0, 60), (8, 1, 20)]);
    }

    #[test]
    fn what_lost_records_held_is_billed_to_nobody() {
        let mut slicer = Slicer::new(1);
        slicer.record(0, leaves(7, counts(100, 40)), false);
        slicer.record(0, leaves(8, counts(101, 41)), false);
        assert_eq!(billed(&mut slicer), [(8, 0, 10)]);
        assert!(slicer.begin_interval(0));
        assert!(!slicer.begin_interval(0));
    }

    #[test]
    fn the_timer_estimates_only_periods_with_a_switch() {
        let mut slicer = Slicer::new(1);
        slicer.record(0, seen(7, counts(100, 40)), true);
        slicer.record(0, seen(8, counts(200, 40)), true);
        let marks: Vec<bool> = slicer.take_slices().map(|slice| slice.is_estimate).collect();
        assert_eq!(marks, [true, false]);
    }
}
