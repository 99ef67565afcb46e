//! perf's `-e` grammar. Names get their meaning in `resolve`.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::Modifiers;
use crate::text::printable;

pub const MAX_LIST_BYTES: usize = 64 * 1024;

/// A piece of the list that remembers where it stood.
#[derive(Debug, Clone, Copy)]
pub struct Span<'a> {
    list: &'a str,
    start: usize,
    end: usize,
}

impl<'a> Span<'a> {
    pub fn whole(list: &'a str) -> Self {
        Self { list, start: 0, end: list.len() }
    }

    pub fn text(self) -> &'a str {
        &self.list[self.start..self.end]
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    fn slice(self, from: usize, to: usize) -> Self {
        Self { start: self.start + from, end: self.start + to, ..self }
    }

    fn after(self, from: usize) -> Self {
        self.slice(from, self.text().len())
    }

    pub fn trim(self) -> Self {
        let rest = self.after(self.text().len() - self.text().trim_start().len());
        rest.slice(0, rest.text().trim_end().len())
    }

    /// Both sides of the first `separator` outside quotes, trimmed.
    pub fn split_once(self, separator: char) -> (Self, Option<Self>) {
        match self.unquoted().find(|(_, character)| *character == separator) {
            Some((at, _)) => (self.slice(0, at).trim(), Some(self.after(at + 1).trim())),
            None => (self.trim(), None),
        }
    }

    /// Its characters and their offsets, without those of a quoted value as in `name='a,b'`.
    /// A quote that is never closed is an ordinary character.
    fn unquoted(self) -> impl Iterator<Item = (usize, char)> + 'a {
        let text = self.text();
        let mut quoted_to = 0;
        text.char_indices().filter(move |&(at, character)| {
            if at >= quoted_to
                && matches!(character, '\'' | '"')
                && text[..at].trim_end().ends_with('=')
                && let Some(length) = text[at + 1..].find(character)
            {
                quoted_to = at + length + 2;
            }
            at >= quoted_to
        })
    }

    /// `head/terms/modifiers`. The terms are absent if there is no slash.
    pub fn split_terms(self) -> (Self, Option<Self>, Option<Self>) {
        let mut slashes = self.unquoted().filter(|&(at, c)| c == '/' && !self.is_length_slash(at));
        let Some((opening, _)) = slashes.next() else { return (self, None, None) };
        let (terms, letters) = self.after(opening + 1).split_once('/');
        let letters = letters.map(|letters| match letters.split_once(':') {
            (before, Some(after)) if before.is_empty() => after,
            _ => letters,
        });
        (self.slice(0, opening).trim(), Some(terms), letters)
    }

    /// Whether the slash at this offset brings a breakpoint's length, as in `mem:0x1000/8`.
    fn is_length_slash(self, at: usize) -> bool {
        let next = self.text()[at + 1..].trim_start().chars().next();
        next.is_some_and(|next| next.is_ascii_digit()) && is_breakpoint(self.slice(0, at))
    }

    pub fn error(self, message: impl Into<String>) -> EventError {
        EventError {
            list: self.list.into(),
            start: self.start,
            end: self.end,
            message: message.into(),
        }
    }

    pub fn number(self) -> Result<u64, EventError> {
        parse_number(self.text()).ok_or_else(|| {
            self.error(format!(
                "`{}` is not a 64-bit number; write it in decimal, or in hex after 0x",
                self.text()
            ))
        })
    }

    pub fn modifiers(self) -> Result<Modifiers, EventError> {
        Modifiers::parse(self.text()).map_err(|letter| {
            let at = self.text().find(letter).unwrap_or(0);
            self.slice(at, at + letter.len_utf8()).error(format!(
                "`{letter}` is not a modifier; use u (user), k (kernel), h, G, H, I, D (pinned), \
                 e or W, all after one colon"
            ))
        })
    }
}

pub fn parse_number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// A mistake in an event list or a metric, shown with a mark under its place.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct EventError {
    list: String,
    start: usize,
    end: usize,
    pub message: String,
}

impl EventError {
    pub fn at(text: &str, start: usize, end: usize, message: impl Into<String>) -> Self {
        Span::whole(text).slice(start, end).error(message)
    }

    /// A failure that has no place in the text, such as a damaged file.
    pub fn plain(message: String) -> Self {
        Span::whole("").error(message)
    }

    /// Counted in characters, from 1.
    pub fn column(&self) -> usize {
        self.list[..self.start].chars().count() + 1
    }
}

impl fmt::Display for EventError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CONTEXT: usize = 36;
        if self.list.is_empty() {
            return out.write_str(&printable(&self.message));
        }
        let clip = |text: &str| printable(&text.chars().take(CONTEXT).collect::<String>());
        let before: String = self
            .list
            .chars()
            .take(self.column() - 1)
            .skip(self.column().saturating_sub(CONTEXT))
            .collect();
        let (before, culprit) = (printable(&before), clip(&self.list[self.start..self.end]));
        writeln!(out, "column {}: {}", self.column(), printable(&self.message))?;
        writeln!(out, "  {before}{culprit}{}", clip(&self.list[self.end..]))?;
        write!(out, "  {}{}", " ".repeat(before.width()), "^".repeat(culprit.width().max(1)))
    }
}

/// One event, or the members of one `{group}`.
#[derive(Debug)]
pub struct Item<'a> {
    pub events: Vec<Span<'a>>,
    pub group: Option<Modifiers>,
}

pub fn parse_list(list: &str) -> Result<Vec<Item<'_>>, EventError> {
    let whole = Span::whole(list);
    if list.len() > MAX_LIST_BYTES {
        let message = format!(
            "the event list is longer than the limit of {MAX_LIST_BYTES} bytes; shorten it"
        );
        return Err(whole.slice(0, 0).error(message));
    }
    let mut items = Vec::new();
    let mut rest = whole;
    while !rest.is_empty() {
        let (word, tail) = next_word(rest)?;
        rest = match tail.text().chars().next() {
            // perf lets a name stand before the brace, and ignores it.
            Some('{') if word.text().chars().all(|c| c.is_alphanumeric() || c == '_') => {
                let (item, tail) = parse_group(tail)?;
                items.push(item);
                tail
            }
            Some('{') => return Err(tail.slice(0, 1).error("put a comma before `{`")),
            Some('}') => {
                return Err(tail
                    .slice(0, 1)
                    .error("this `}` closes no group; remove it or add a `{`"));
            }
            _ => {
                if !word.is_empty() {
                    items.push(Item { events: vec![word], group: None });
                }
                tail.after(usize::from(!tail.is_empty()))
            }
        };
    }
    if items.is_empty() {
        return Err(whole.error("the event list is empty; name an event, such as `cycles`"));
    }
    Ok(items)
}

fn parse_group(opening: Span<'_>) -> Result<(Item<'_>, Span<'_>), EventError> {
    let mut events = Vec::new();
    let mut rest = opening.after(1);
    loop {
        let (word, tail) = next_word(rest)?;
        if !word.is_empty() {
            events.push(word);
        }
        match tail.text().chars().next() {
            Some(',') => rest = tail.after(1),
            Some('{') => {
                return Err(tail.slice(0, 1).error("groups cannot nest; remove the inner braces"));
            }
            Some(_) if events.is_empty() => {
                return Err(opening.slice(0, 1).error("this group is empty; put events in it"));
            }
            Some(_) => {
                let (suffix, tail) = next_word(tail.after(1))?;
                let group = match suffix.split_once(':') {
                    (stray, _) if !stray.is_empty() => {
                        return Err(
                            stray.error("put a comma after `}`, or a colon before modifiers")
                        );
                    }
                    (_, letters) => letters.map_or(Ok(Modifiers::default()), Span::modifiers)?,
                };
                return Ok((Item { events, group: Some(group) }, tail));
            }
            None => return Err(opening.slice(0, 1).error("this group is never closed; add a `}`")),
        }
    }
}

pub fn is_breakpoint(word: Span<'_>) -> bool {
    matches!(word.split_once(':'), (head, Some(_)) if head.text().eq_ignore_ascii_case("mem"))
}

/// Splits at the next comma or brace that is outside `pmu/terms/`.
fn next_word(rest: Span<'_>) -> Result<(Span<'_>, Span<'_>), EventError> {
    let mut open_slash = None;
    let mut end = rest.text().len();
    for (at, character) in rest.unquoted() {
        match character {
            '/' if !rest.is_length_slash(at) => open_slash = open_slash.xor(Some(at)),
            ',' | '{' | '}' if open_slash.is_none() => {
                end = at;
                break;
            }
            _ => {}
        }
    }
    match open_slash {
        Some(at) => Err(rest
            .slice(at, at + 1)
            .error("these terms are never closed; write `pmu/terms/` with both slashes")),
        None => Ok((rest.slice(0, end).trim(), rest.after(end))),
    }
}

/// `key` or `key=value`, between an event's slashes.
#[derive(Debug, Clone, Copy)]
pub struct Term<'a> {
    pub key: Span<'a>,
    pub value: Option<Span<'a>>,
}

pub fn parse_terms(terms: Span<'_>) -> Vec<Term<'_>> {
    let mut parsed = Vec::new();
    let mut rest = Some(terms);
    while let Some((term, tail)) = rest.map(|rest| rest.split_once(',')) {
        let (key, value) = term.split_once('=');
        if !term.is_empty() {
            parsed.push(Term { key, value });
        }
        rest = tail;
    }
    parsed
}
