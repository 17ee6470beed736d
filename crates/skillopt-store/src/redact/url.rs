//! The `user:password@` of a URL. Query parameters are read as named values.

use super::cursor::{ahead, behind, is_token_char, leading, trailing};
use super::{Span, looks};

/// The credentials in the address that starts at `start`, after its `://`.
pub fn userinfo(text: &str, start: usize) -> Option<Span> {
    let allowed = |c: char| c.is_ascii_graphic() && !"\"'`<>\\".contains(c);
    let address = leading(ahead(text, start, 2048), allowed);
    let authority = leading(address, |c| !"/?#".contains(c));
    let at_sign = authority.rfind('@').map(|at| past_false_host(address, at)).or_else(|| {
        // People leave `/`, `?` and `#` in passwords unescaped. A host would have a port here.
        let (_, port) = authority.split_once(':').filter(|_| !authority.starts_with('['))?;
        let digits = leading(port, |c| c.is_ascii_digit());
        let is_port = !digits.is_empty() && !port[digits.len()..].starts_with(char::is_alphabetic);
        address.find('@').filter(|_| !is_port && !looks::is_placeholder(port))
    })?;
    let (user, password) = address[..at_sign].split_once(':').unwrap_or((&address[..at_sign], ""));
    if looks::is_generated(user) {
        return Some(start..start + at_sign);
    }
    (!looks::is_placeholder(password)).then(|| start + user.len() + 1..start + at_sign)
}

/// The `@` that ends the password: the one at `at`, or a later one if no host follows this one.
fn past_false_host(address: &str, at: usize) -> usize {
    let host = leading(&address[at + 1..], |c| !"/?#".contains(c));
    let is_host = host.contains(['.', ':']) || host == "localhost";
    address[at + 1..].find('@').filter(|_| !is_host).map_or(at, |later| at + 1 + later)
}

/// The password in Go's `user:password@tcp(host)`, whose `@` is at `at_sign`.
pub fn dsn_password(text: &str, at_sign: usize) -> Option<Span> {
    let pair =
        trailing(behind(text, at_sign, 128), |c| c.is_ascii_graphic() && !"\"'`".contains(c));
    let (user, password) = pair.rsplit_once(':')?;
    (user.ends_with(is_token_char) && !looks::is_placeholder(password))
        .then(|| at_sign - password.len()..at_sign)
}
