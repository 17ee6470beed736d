//! Passwords after short flags, whose meaning depends on the program.

use super::cursor::{Cursor, ahead, behind, is_among, is_token_char};
use super::name::Kind;
use super::value::{self, Form};
use super::{Span, link, looks};

/// Flags that may take a password, in any case.
pub const FLAGS: &[&str] = &["-u", "-p", "-a", "-w", "--user", "--proxy-user", "--auth"];

/// Programs and the flag that takes their password as the next word.
const PASSWORD_FLAGS: &[(&str, &str)] = &[
    ("-p", "sshpass login mongo mongosh mongodump mongorestore"),
    ("-P", "sqlcmd bcp mosquitto_pub mosquitto_sub ipmitool zip unzip"),
    ("-a", "redis-cli valkey-cli"),
    ("-w", "ldapsearch ldapadd ldapmodify add-generic-password"),
];

/// Programs whose password is glued to `-p`. With a blank between, it is a database's name.
const GLUED: &str = "mysql mysqldump mysqladmin mysqlimport mariadb mariadb-dump 7z sshpass";

/// Programs for which `-u a:b` is a user and a group, a format or a remote path.
const NO_LOGIN: &str = "docker podman docker-compose chroot date rsync git diff sort";

/// The password after the flag at `hit`.
pub fn read(text: &str, hit: Span) -> Option<Span> {
    if hit.start > 0 && !text[..hit.start].ends_with([' ', '\t', '"', '\'', '`']) {
        return None;
    }
    let flag = &text[hit.clone()];
    let mut cursor = Cursor { text, at: hit.end };
    let is_glued = !link::eat_argument_gap(&mut cursor) && !cursor.eat("=");
    let runs = |programs| words_before(text, hit.start).any(|word| is_among(word, programs));
    if flag == "-u" || flag.starts_with("--") {
        let span = after_user(cursor)?;
        return (runs("curl") || !is_glued && !runs(NO_LOGIN)).then_some(span);
    }
    let takes_password = if is_glued {
        cursor.at = hit.end;
        flag == "-p" && runs(GLUED)
    } else {
        // The nearest program counts: in `sshpass -p x ssh -p 22`, the second is a port.
        let (_, programs) = PASSWORD_FLAGS.iter().find(|(known, _)| *known == flag)?;
        let mut words = words_before(text, hit.start).take_while(|word| !is_among(word, "ssh scp"));
        words.any(|word| is_among(word, programs))
    };
    takes_password.then(|| value::read(cursor, Kind::Password, Form::Literal))?
}

/// The password in `user:password`.
fn after_user(mut cursor: Cursor) -> Option<Span> {
    let quote = cursor.eat_quote();
    let user = cursor.eat_while(|c| is_token_char(c) || ".@+${}\\".contains(c));
    let is_drive = user.len() == 1 && [":\\", ":/"].iter().any(|it| cursor.rest().starts_with(it));
    if is_drive || !cursor.eat(":") || cursor.rest().starts_with("//") {
        return None;
    }
    let rest = ahead(cursor.text, cursor.at, 512);
    let line = rest.lines().next()?;
    let quoted = quote.and_then(|quote| line.split_once(quote)).map(|(password, _)| password);
    let password = quoted.unwrap_or_else(|| value::bare(rest, Form::Literal));
    let is_ids = [user, password].iter().all(|id| id.parse::<u16>().is_ok());
    (!is_ids && !looks::is_placeholder(password)).then(|| cursor.at..cursor.at + password.len())
}

/// The words of the command that `at` is in, nearest first.
fn words_before(text: &str, at: usize) -> impl Iterator<Item = &str> {
    let before = behind(text, at, 400);
    let ends_command = |&(at, mark): &(usize, &str)| match mark {
        "\n" => !before[..at].trim_end().ends_with(['\\', ',']),
        _ => before[at + 1..].starts_with(' '),
    };
    let start = before.rmatch_indices(['\n', ';', '|', '&']).find(ends_command);
    before[start.map_or(0, |(at, _)| at)..]
        .rsplit(r"\n")
        .flat_map(|line| line.rsplit(|c| !is_token_char(c)))
        .filter(|word| !word.is_empty())
}
