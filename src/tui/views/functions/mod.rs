//! The Functions view: where in the code the sampled event happens.

mod columns;
mod model;
mod words;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use self::columns::Columns;
use self::model::{Grouping, Key, Model, Subject};
use crate::analysis::profile::{FEW_SAMPLES, Share};
use crate::format::{self, estimate, percent};
use crate::sampler::{Control, OrderId, SampleOn};
use crate::text::printable;
use crate::tui::context::DrawContext;
use crate::tui::editing::Edit;
use crate::tui::inquiry::{Focus, Inquiry};
use crate::tui::keys::{self, Action, Section, Tab};
use crate::tui::order::{LatestOrder, Order, Outbox, Reply};
use crate::tui::search::Search;
use crate::tui::spans::{faint, strong};
use crate::tui::state::State;
use crate::tui::view::{self, Explanation, View};
use crate::tui::{theme, widgets};

#[derive(Debug, Default)]
pub struct FunctionsView {
    subject: Subject,
    /// What Esc leads back to from the functions of one thread.
    outer: Option<Subject>,
    search: Search,
    /// Once the user moves it, the cursor stays with its row as the order changes.
    cursor: Option<Key>,
    /// Until the user picks one, that of `--functions`, or the default.
    event: Option<SampleOn>,
    /// To sample.
    order: LatestOrder,
}

impl View for FunctionsView {
    fn tab(&self) -> Tab {
        Tab::FUNCTIONS
    }

    fn is_offered(&self, state: &State) -> bool {
        if state.is_live() {
            !state.has_only_processes()
        } else {
            state.history.has_had_functions()
        }
    }

    fn keys(&self, state: &State) -> &'static [Section] {
        if state.is_live() { &[keys::FUNCTIONS, keys::LIVE_FUNCTIONS] } else { &[keys::FUNCTIONS] }
    }

    fn search(&mut self) -> Option<&mut Search> {
        Some(&mut self.search)
    }

    fn take_inquiry(&mut self, inquiry: &Inquiry) {
        (self.subject.focus, self.cursor) = (None, None);
        match inquiry {
            Inquiry::Everything => return,
            Inquiry::Event(event) => self.event = Some(event.clone()),
            Inquiry::Within(focus) => self.subject.focus = Some(focus.clone()),
            Inquiry::Retarget(_) => {}
        }
        (self.subject.grouping, self.search) = Default::default();
    }

    fn back(&mut self) -> bool {
        let Some(outer) = self.outer.take() else { return false };
        self.subject = outer;
        true
    }

    fn opened(&mut self, state: &State, outbox: &mut Outbox) {
        let Some(live) = state.live() else { return };
        let event = self.event.clone().or(live.request.functions.clone()).unwrap_or_default();
        self.order.send(Control::SetFunctions(Some(event)), outbox);
    }

    /// The sampling goes on only if the flag asked for it.
    fn closed(&mut self, state: &State, outbox: &mut Outbox) {
        if let Some(live) = state.live() {
            outbox.order(Order::Sampler(Control::SetFunctions(live.request.functions.clone())));
        }
        (self.subject.focus, self.outer) = (None, None);
    }

    fn receive(&mut self, id: OrderId, reply: &Reply, _: &mut Outbox) {
        self.order.receive(id, reply);
    }

    fn act(&mut self, action: Action, state: &State, outbox: &mut Outbox) -> Option<Edit> {
        match action {
            Action::Move(motion) => {
                let model = Model::new(&self.subject, state)?;
                let list = self.list(&model);
                let row = list.get(motion.from(self.cursor(&list), list.len()));
                self.cursor = row.map(|row| row.key.clone());
            }
            Action::Totals => self.subject.whole_run = !self.subject.whole_run,
            Action::Regroup => {
                self.subject.grouping = match self.subject.grouping {
                    Grouping::Function => Grouping::Object,
                    Grouping::Object => Grouping::Thread,
                    Grouping::Thread => Grouping::Function,
                };
            }
            Action::Open => {
                let model = Model::new(&self.subject, state)?;
                let Key::Thread(thread) = &self.selected(&model)?.key else { return None };
                let focus = Some(Focus::Thread { tid: thread.tid, name: (*thread.name).into() });
                let inner = Subject { grouping: Grouping::Function, focus, ..self.subject };
                self.outer = Some(std::mem::replace(&mut self.subject, inner));
                self.search = Search::default();
            }
            Action::NextEvent => {
                self.event = Some(self.next_event(state));
                self.opened(state, outbox);
            }
            _ => {}
        }
        None
    }

    fn explain(&self, state: &State) -> Option<Explanation> {
        let model = Model::new(&self.subject, state)?;
        let command = self.perf_command(&model, &state.context()?);
        Some(words::explain(&model, self.selected(&model)?, &command))
    }

    fn draw(&self, buffer: &mut Buffer, area: Rect, state: &State) {
        let Some(context) = state.context() else {
            return view::draw_no_interval(buffer, area, state);
        };
        match Model::new(&self.subject, state) {
            Some(model) if self.order.refusal.is_none() => {
                self.draw_table(buffer, area, &model, &context, state);
            }
            _ => {
                let inner = widgets::pane(buffer, area, "Functions", "", true);
                widgets::paragraph(buffer, inner, &self.why_no_rows(state), theme::PLAIN);
            }
        }
    }
}

impl FunctionsView {
    /// The default, and then each event that is counted.
    fn next_event(&self, state: &State) -> SampleOn {
        let counters = state.setup.iter().flat_map(|setup| setup.requested());
        let default = if state.has_pmu() { "cycles" } else { "task-clock" };
        let mut events = vec![SampleOn::Default];
        for counter in counters.filter(|counter| counter.unavailable.is_none()) {
            if counter.name != default {
                events.push(SampleOn::Named(counter.name.clone()));
            }
        }
        let current = events.iter().position(|event| Some(event) == self.event.as_ref());
        events.swap_remove((current.unwrap_or(0) + 1) % events.len())
    }

    fn why_no_rows(&self, state: &State) -> String {
        match &self.order.refusal {
            Some(reason) => format::sentence(&printable(reason)) + " n takes another event.",
            None if state.shows_present() => "Sampling…".into(),
            None => "Nothing was sampled at this time.".into(),
        }
    }

    fn perf_command(&self, model: &Model<'_>, context: &DrawContext<'_>) -> String {
        words::perf_command(model, self.subject.focus.as_ref(), &context.setup().target)
    }

    fn list<'a>(&self, model: &'a Model<'_>) -> Vec<&'a Share<Key>> {
        let matches = self.search.matcher();
        let is_wanted = |row: &&Share<Key>| {
            self.search.text().is_empty() || {
                let [name, object] = words::texts(&row.key);
                matches(&[&name, &object])
            }
        };
        model.rows.iter().filter(is_wanted).collect()
    }

    fn cursor(&self, list: &[&Share<Key>]) -> usize {
        let position = |key: &Key| list.iter().position(|row| row.key == *key);
        self.cursor.as_ref().and_then(position).unwrap_or(0)
    }

    fn selected<'a>(&self, model: &'a Model<'_>) -> Option<&'a Share<Key>> {
        let list = self.list(model);
        list.get(self.cursor(&list)).copied()
    }

    fn draw_table(
        &self,
        buffer: &mut Buffer,
        area: Rect,
        model: &Model<'_>,
        context: &DrawContext<'_>,
        state: &State,
    ) {
        let [title, noun, name, object] = words::labels(self.subject.grouping);
        let is_filtering = self.search.takes_a_line(state.typing);
        let (list, gap) = (self.list(model), u16::from(area.height >= 28));
        let (cursor, around) = (self.cursor(&list), 4 + 2 * gap + u16::from(is_filtering));
        let window = widgets::window(cursor, list.len(), area.height.saturating_sub(around));
        let mut notes = vec![widgets::count_note(&window, list.len(), noun)];
        if is_filtering {
            let together = list.iter().fold(0.0, |sum, row| sum + row.share);
            notes.push(format!("{} together", percent(estimate(together))));
        }
        notes.push(match (model.span_ns, state.history.latest()) {
            (Some(span_ns), _) => format!("last {}", format::span(span_ns)),
            (None, latest) => {
                format!("all to {}", format::clock(latest.map_or(0, |it| it.time_ns)))
            }
        });
        let title = match &self.subject.focus {
            Some(focus) => format!("{title} of {}", focus.title()),
            None => title.into(),
        };
        let inner = widgets::pane(buffer, area, &title, &widgets::join_notes(notes), true);
        let (inner, bottom) = widgets::split_bottom(inner, 1);
        let command = Span::styled(printable(&self.perf_command(model, context)), theme::ACCENT);
        widgets::line(buffer, bottom, 0, vec![faint("For callers: "), command]);
        draw_event(buffer, inner, model);
        let mut inner = widgets::below(inner, 1 + gap);
        if is_filtering {
            self.search.draw(buffer, inner, state.typing, "a part of a name or an object");
            inner = widgets::below(inner, 1);
        }

        let shown = &list[window.clone()];
        let columns =
            Columns::new(inner.width.into(), shown, list.first().map_or(1.0, |row| row.share));
        widgets::line(buffer, inner, 0, columns.headings(name, object));
        let trends = model.trends(shown, context, columns.trend);
        for ((y, at), trend) in (1..).zip(window).zip(trends) {
            widgets::line(buffer, inner, y, columns.row(list[at], &trend, at == cursor));
            state.hotspots.row(inner, y, at);
            if at == cursor {
                widgets::point_at(buffer, inner, y, true);
            }
        }
    }
}

/// Which event was sampled, and how often.
fn draw_event(buffer: &mut Buffer, area: Rect, model: &Model<'_>) {
    let samples = format::samples(model.samples);
    let samples = match model.samples {
        0 => Span::styled(samples, theme::CAUTION),
        1..FEW_SAMPLES => Span::styled(format!("only {samples}"), theme::CAUTION),
        _ => Span::raw(samples),
    };
    let event = strong(printable(&format::sampled(&model.sampled)));
    widgets::line(buffer, area, 0, vec![samples, faint(" of "), event]);
}
