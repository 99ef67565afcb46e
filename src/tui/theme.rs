//! Colours by role, from the terminal's own palette, and the pass that takes colour or Unicode out.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};

use crate::analysis::topdown::nodes::Node;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
/// Labels, units, rules and whatever is absent.
pub const FAINT: Style = Style::new().dim();
/// Keys, the focus, and measured data.
pub const ACCENT: Style = Style::new().cyan();
pub const GOOD: Style = Style::new().green();
/// Estimates and warnings.
pub const CAUTION: Style = Style::new().yellow();
pub const BAD: Style = Style::new().red();
pub const SELECTED: Style = Style::new().cyan().bold();

/// Tells neighbours apart, such as groups or methods.
pub fn series(position: usize) -> Style {
    const COLOURS: [Color; 5] =
        [Color::Cyan, Color::Magenta, Color::Blue, Color::Green, Color::Yellow];
    Style::new().fg(COLOURS[position % COLOURS.len()])
}

/// For a share of time counted: all, some or none. Without a share, the target did not run.
pub fn counted(share: Option<f64>, exact: bool) -> Style {
    match share {
        None => FAINT,
        Some(1.0..) if exact => GOOD,
        Some(..=0.0) => BAD,
        Some(_) => CAUTION,
    }
}

/// For the share of its CPUs that something keeps busy.
pub fn load(share: f64) -> Style {
    match share {
        0.9.. => BAD,
        0.7.. => CAUTION,
        _ => GOOD,
    }
}

/// A topdown node has the colour of its level 1 ancestor.
pub fn node(node: &Node) -> Style {
    match node.top() {
        "retiring" => GOOD,
        "bad_speculation" => BAD,
        "frontend_bound" => series(1),
        "smt_contention" => ACCENT,
        _ => series(2),
    }
}

/// What the terminal is sent. Panes always draw in colour and Unicode.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Look {
    pub no_colour: bool,
    pub ascii: bool,
    /// It is not asked to report the mouse.
    pub no_mouse: bool,
}

impl Look {
    pub fn apply(self, buffer: &mut Buffer) {
        if self.no_colour {
            for cell in &mut buffer.content {
                cell.set_fg(Color::Reset).set_bg(Color::Reset);
            }
        }
        if self.ascii {
            for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
                cell.set_char(cell.symbol().chars().next().map_or('?', to_ascii));
            }
        }
    }
}

fn to_ascii(symbol: char) -> char {
    match symbol {
        '─' | '–' | '—' | '−' | '╌' => '-',
        '━' | '▅' | '▒' => '=',
        '│' | '┤' | '▏' | '▌' | '‖' => '|',
        '┌' | '╭' | '╯' => '/',
        '└' | '╰' | '╮' => '\\',
        '├' | '┼' | '┬' | '┴' | '┐' | '┘' | '▄' | '±' => '+',
        '█' | '▇' | '■' => '#',
        '▓' => '%',
        '▆' | '●' | '•' | '✓' => '*',
        '▃' | '░' | '▪' => ':',
        '▂' | '·' | '…' => '.',
        '▁' => '_',
        '▶' | '→' | '≥' | '›' => '>',
        '◀' | '←' | '≤' => '<',
        '↑' | '▲' => '^',
        '↓' | '▼' => 'v',
        '×' | '✗' | '▚' => 'x',
        '○' => 'o',
        '≈' => '~',
        'µ' => 'u',
        _ => '?',
    }
}
