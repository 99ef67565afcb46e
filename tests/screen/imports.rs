//! The files of `src/tui` import each other without a circle, and no view knows of `App`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex_lite::Regex;

/// Such as `crate::tui::app`.
type Module = String;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

fn read_modules(folder: &Path, module: &str, sources: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = match path.file_stem().unwrap().to_str().unwrap() {
            "mod" => module.into(),
            stem => format!("{module}::{stem}"),
        };
        if path.is_dir() {
            read_modules(&path, &name, sources);
        } else {
            sources.insert(name, fs::read_to_string(path).unwrap());
        }
    }
}

/// Every path in `source` that starts at `crate`, `super` or `self`, and each declared module.
fn paths_in(source: &str) -> Vec<String> {
    let regex = |pattern| Regex::new(pattern).unwrap();
    let product = source.split("#[cfg(test)]").next().unwrap();
    let code = regex("//.*").replace_all(product, "");
    let mut code = regex(r"\bmod (\w+);").replace_all(&code, "self::$1;").into_owned();
    // `a::{b, c}` becomes `a::b, a::c`, from the innermost braces out.
    let braces = regex(r"([\w:]+::)\{([^{}]*)\}");
    while let Some(found) = braces.captures(&code) {
        let items = found[2].split(',').map(str::trim).filter(|item| !item.is_empty());
        let paths: Vec<String> = items.map(|item| format!("{}{item}", &found[1])).collect();
        code = code.replacen(&found[0], &paths.join(", "), 1);
    }
    let path = regex(r"\b(crate|super|self)(::\w+)+");
    path.find_iter(&code).map(|found| found.as_str().into()).collect()
}

/// For each module, the others whose file it names.
fn imports(sources: &BTreeMap<Module, String>) -> Imports {
    let mut imports = Imports::new();
    for (module, source) in sources {
        let own = imports.entry(module.clone()).or_default();
        for path in paths_in(source) {
            let mut absolute: Vec<&str> = module.split("::").collect();
            for segment in path.split("::") {
                match segment {
                    "crate" => absolute.truncate(1),
                    "super" => _ = absolute.pop(),
                    "self" => {}
                    name => absolute.push(name),
                }
            }
            let mut prefixes = (1..=absolute.len()).rev().map(|end| absolute[..end].join("::"));
            own.extend(prefixes.find(|prefix| sources.contains_key(prefix)));
        }
        own.remove(module);
    }
    imports
}

/// The modules that `start` depends on, directly or not.
fn reached(imports: &Imports, start: &str) -> BTreeSet<Module> {
    let (mut reached, mut next) = (BTreeSet::new(), Vec::from_iter(&imports[start]));
    while let Some(module) = next.pop() {
        if reached.insert(module.clone()) {
            next.extend(&imports[module]);
        }
    }
    reached
}

fn in_a_circle(imports: &Imports) -> Vec<&Module> {
    imports.keys().filter(|module| reached(imports, module).contains(*module)).collect()
}

fn screen_sources() -> BTreeMap<Module, String> {
    let mut sources = BTreeMap::new();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tui");
    read_modules(folder.as_ref(), "crate::tui", &mut sources);
    sources
}

#[test]
fn no_file_depends_on_itself_and_no_view_on_the_app() {
    let imports = imports(&screen_sources());
    assert_eq!(in_a_circle(&imports), [""; 0]);
    let of_views = reached(&imports, "crate::tui::views");
    assert!(of_views.contains("crate::tui::views::table::heat"));
    for outer in ["app", "session", "terminal", "live", "player", "benchmark"] {
        let outer = format!("crate::tui::{outer}");
        assert!(imports.contains_key(&outer) && !of_views.contains(&outer), "{outer}");
    }
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    for line in ["use super::{keys::{self, Tab}, app::App};", "fn f(_: crate::tui::app::App) {}"] {
        let mut sources = screen_sources();
        sources.get_mut("crate::tui::theme").unwrap().insert_str(0, line);
        assert!(in_a_circle(&imports(&sources)).contains(&&"crate::tui::app".into()), "{line}");
    }
}
