//! Outside text in Markdown.

use crate::text::printable;

/// Outside text must not become markup, a link or a table's edge. Names such as `slub_debug` stay
/// as they are, since an underscore inside a word is no markup.
pub fn escape(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let is_letter = |at: usize| characters.get(at).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (at, &c) in characters.iter().enumerate() {
        let inside_word = is_letter(at.wrapping_sub(1)) && is_letter(at + 1);
        if "\\`*[]<|~&$".contains(c) || (c == '_' && !inside_word) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
