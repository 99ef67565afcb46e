//! perf's command line, under both names.

mod flags;
mod lab;
mod name;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    [flags::tests(), lab::tests(), name::tests()].into_iter().flatten().collect()
}

/// The fields of each line of `-x,`.
fn fields(text: &str) -> Vec<Vec<&str>> {
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.split(',').collect()).collect()
}

fn column<'a>(lines: &[Vec<&'a str>], position: usize) -> Vec<&'a str> {
    lines.iter().map(|line| line[position]).collect()
}

#[track_caller]
fn number(field: &str) -> f64 {
    field.parse().unwrap_or_else(|_| panic!("{field:?} is no number"))
}
