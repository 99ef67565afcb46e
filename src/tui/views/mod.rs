//! The views. To add one, implement `View`, give it a tab in the key table, and list it here.

mod cost;
mod events;
mod functions;
mod groups;
mod multiplex;
mod output;
mod overview;
mod read_cost;
mod table;

use super::view::View;
use crate::analysis::rows::Grouping;

/// In the order of their tabs. Esc leads back to the first.
pub fn all() -> Vec<Box<dyn View>> {
    grouped_by(Grouping::Process)
}

/// The same, with this grouping in the Processes view.
pub fn grouped_by(grouping: Grouping) -> Vec<Box<dyn View>> {
    vec![
        Box::new(overview::Overview::default()),
        Box::new(table::TableView::threads()),
        Box::new(multiplex::MultiplexView::default()),
        Box::new(cost::CostView::default()),
        Box::new(events::EventsView::default()),
        Box::new(table::TableView::cpus()),
        Box::new(table::TableView::processes(grouping)),
        Box::new(functions::FunctionsView::default()),
        Box::new(output::OutputView::default()),
    ]
}
