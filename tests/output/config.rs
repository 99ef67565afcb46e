use pmcwatch::store::config::{MAX_BYTES, parse};
use proptest::prelude::*;

const CLEAN: &str = r#"# Presets of my own
[presets.io]
description = "Waits for the café's disk"
events = ["major-faults", "cs"]

[presets.long]
events = """
  cycles,
  instructions
  cpu/event=0x3c,umask=0/
"""
"#;

fn complaint(text: &str) -> String {
    format!("{:#}", parse(text.as_bytes()).unwrap_err())
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let clean = parse(CLEAN.as_bytes()).unwrap();
    let lists: Vec<&str> = clean.presets.iter().map(|preset| preset.events.as_str()).collect();
    assert_eq!(lists, ["major-faults,cs", "cycles,instructions,cpu/event=0x3c,umask=0/"]);
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let wide = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    for bytes in [windows.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
        assert_eq!(parse(&bytes).unwrap(), clean);
    }
}

#[test]
fn a_mistake_is_named_with_its_place_or_remedy() {
    for (text, expected) in [
        ("[preset.a]\nevents = 'cs'", "expected `presets`"),
        ("[presets.a]\n\nevent = 'cs'", "line 3"),
        ("[presets.a]\nevents = 7", "[\"cs\", \"faults\"]"),
        ("[presets]\na = 'cs'", "[presets.NAME]"),
        ("[presets.a]\nevents = []", "`a` has no events"),
        ("[presets.'a,b']\nevents = 'cs'", "rename"),
        ("mouse = false", "`screen`"),
        ("screen = false", "[screen] with mouse = false"),
        ("[screen]\nmouse = 'off'", "expected a boolean"),
    ] {
        assert!(complaint(text).contains(expected), "{}", complaint(text));
    }
}

#[test]
fn the_mouse_is_on_until_the_file_turns_it_off() {
    let mouse = |more: &str| parse(format!("{CLEAN}{more}").as_bytes()).unwrap().screen.mouse;
    assert!(mouse("") && mouse("[screen]") && !mouse("[screen]\r\nmouse = false \r\n"));
}

#[test]
fn size_and_nesting_are_limited() {
    assert_eq!(parse("#".repeat(MAX_BYTES).as_bytes()).unwrap().presets, []);
    assert!(complaint(&"#".repeat(MAX_BYTES + 1)).contains("1 MiB"));
    assert!(parse(format!("a = {}", "[".repeat(100_000)).as_bytes()).is_err());
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn a_mangled_file_gives_usable_presets_or_an_error(
        changes in prop::collection::vec((0..CLEAN.len(), any::<u8>()), 0..4),
        length in 0..2 * CLEAN.len(),
    ) {
        let mut bytes = CLEAN.as_bytes().to_vec();
        for (at, byte) in changes {
            bytes[at] = byte;
        }
        bytes.truncate(length);
        for preset in parse(&bytes).unwrap_or_default().presets {
            prop_assert!(!preset.events.is_empty() && !preset.events.contains('\n'));
        }
    }
}
