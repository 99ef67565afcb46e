//! Which rows a table lists, and in what order.

use std::cmp::Ordering;

use super::cgroups::CgroupTree;
use super::columns::Column;
use super::model::TableModel;
use super::row::ListedRow;
use crate::analysis::rows::{Key, Row};
use crate::tui::search::Search;

/// The rows that match `search`, sorted. In a tree, siblings are sorted, and a row that matches
/// keeps its ancestors.
pub fn rows<'a>(
    model: &'a TableModel,
    search: &Search,
    sort: Column,
    inverted: bool,
) -> Vec<ListedRow<'a>> {
    let (compare, matches) = (model.cells().comparator(sort), search.matcher());
    let order = |one: &ListedRow<'_>, other: &ListedRow<'_>| {
        let order = compare(one.row, other.row);
        let order = if inverted { order.reverse() } else { order };
        let is_foreign = |listed: &ListedRow<'_>| model.cells().may_not_count(listed.row);
        one.gone.cmp(&other.gone).then(order).then_with(|| is_foreign(one).cmp(&is_foreign(other)))
    };
    let is_wanted = |row: &Row, label: &str| {
        if search.text().is_empty() {
            return true;
        }
        let id = match row.key {
            Key::Thread { tid: id, .. } | Key::Process { pid: id, .. } => id.to_string(),
            _ => String::new(),
        };
        let user = row.process.as_ref().and_then(|facts| facts.user.as_deref());
        matches(&[&row.name, &id, user.unwrap_or_default(), label])
    };
    if let Some(tree) = &model.tree {
        let walk = Walk { tree, order: &order, is_wanted: &is_wanted };
        return if tree.nodes.is_empty() { Vec::new() } else { walk.subtree(0) };
    }
    let present = model.rows.iter().map(|row| ListedRow { row, gone: false, branch: None });
    let gone = model.gone.iter().map(|row| ListedRow { row, gone: true, branch: None });
    let mut list: Vec<_> = present.chain(gone).filter(|one| is_wanted(one.row, "")).collect();
    list.sort_by(order);
    list
}

struct Walk<'a, 'b> {
    tree: &'a CgroupTree,
    order: &'b dyn Fn(&ListedRow<'_>, &ListedRow<'_>) -> Ordering,
    is_wanted: &'b dyn Fn(&Row, &str) -> bool,
}

impl<'a> Walk<'a, '_> {
    /// A node and what lies below it, or nothing if none of them is wanted.
    fn subtree(&self, position: usize) -> Vec<ListedRow<'a>> {
        let node = &self.tree.nodes[position];
        let mut below: Vec<_> = node.children.iter().map(|child| self.subtree(*child)).collect();
        below.retain(|rows| !rows.is_empty());
        if below.is_empty() && !(self.is_wanted)(&node.row, &node.label) {
            return Vec::new();
        }
        below.sort_by(|one, other| (self.order)(&one[0], &other[0]));
        let branch = Some(node.label.clone());
        let mut list = vec![ListedRow { row: &node.row, gone: node.resting, branch }];
        let count = below.len();
        for (nth, rows) in (1..).zip(below) {
            let (first, rest) = if nth == count { ("└ ", "  ") } else { ("├ ", "│ ") };
            for (at, mut listed) in rows.into_iter().enumerate() {
                let guide = if at == 0 { first } else { rest };
                listed.branch.get_or_insert_default().insert_str(0, guide);
                list.push(listed);
            }
        }
        list
    }
}
