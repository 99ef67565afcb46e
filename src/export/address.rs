//! The address of `--listen`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const DEFAULT_PORT: u16 = 9762;
pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(LOOPBACK, DEFAULT_PORT);

/// Other machines get in only if an address says so: `:9762` too is loopback.
pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim().to_lowercase().replace("localhost", "127.0.0.1");
    if let Ok(port) = text.strip_prefix(':').unwrap_or(&text).parse() {
        return Ok(SocketAddr::new(LOOPBACK, port));
    }
    if let Ok(address) = text.trim_start_matches('[').trim_end_matches(']').parse() {
        return Ok(SocketAddr::new(address, DEFAULT_PORT));
    }
    text.parse().map_err(|_| {
        "give a port up to 65535 for loopback, or an IP address and a port, such as 0.0.0.0:9762 \
         or [::1]:9762"
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_leaves_loopback() {
        for (text, expected) in [
            ("80", "127.0.0.1:80"),
            (" :80 ", "127.0.0.1:80"),
            ("Localhost:80", "127.0.0.1:80"),
            ("::1", "[::1]:9762"),
            ("[::]:80", "[::]:80"),
            ("0.0.0.0", "0.0.0.0:9762"),
        ] {
            assert_eq!(parse_address(text).unwrap().to_string(), expected);
        }
        for text in ["", ":", "65536", "-1", "some-host:80", "http://127.0.0.1:80"] {
            assert!(parse_address(text).is_err(), "{text}");
        }
    }

    #[test]
    fn no_jumble_without_an_address_leaves_loopback() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = [":", "0", "80", "65536", "localhost", " ", "[", "]", "+", "*", "界"];
        let mut accepted = 0;
        for _ in 0..5000 {
            let text: String =
                (0..random.usize(..4)).map(|_| random.choice(pieces).unwrap()).collect();
            if let Ok(address) = parse_address(&text) {
                assert!(address.ip().is_loopback() || text.contains("::"), "{text}");
                accepted += 1;
            }
        }
        assert!(accepted > 100);
    }
}
