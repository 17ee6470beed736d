//! Card numbers, IBANs, and US and Chinese identity numbers. Each is told from an order number or a
//! timestamp by its layout, its issuer and its check digits.

use super::Span;
use super::cursor::{ahead, behind, is_among, starts_word, trailing};

/// No number of these kinds has more digits, apart from an IBAN.
const MOST_DIGITS: usize = 19;

/// The countries whose IBANs have 15 characters, then those with 16, and so on.
const IBAN_COUNTRIES: [&str; 19] = [
    "NO",
    "BE",
    "",
    "DK FI FK FO GL NL SD",
    "MK SI",
    "AT BA EE KZ LT LU MN XK",
    "CH HR LI LV",
    "BG BH CR DE GB GE IE ME RS VA",
    "AE GI IL IQ OM SO TL",
    "AD CZ ES MD PK RO SA SE SK TN VG",
    "LY PT ST",
    "IS TR",
    "BI DJ FR GR IT MC MR SM",
    "AL AZ BY CY DO GT HU LB NI PL SV",
    "BR EG PS QA UA",
    "JO KW MU YE",
    "MT SC",
    "LC",
    "RU",
];

/// The numbers of these kinds in `text`.
pub fn find(text: &str) -> Vec<Span> {
    let (bytes, mut found, mut at) = (text.as_bytes(), Vec::new(), 0);
    // A full-width digit starts with 0xef.
    while let Some(skip) = bytes[at..].iter().position(|&b| b.is_ascii_digit() || b == 0xef) {
        at += skip;
        let starts = starts_word(text, at) || follows_label(text, at);
        let span = starts.then(|| number(text, at)).flatten().or_else(|| iban(text, at));
        let run: usize = text[at..].chars().map_while(|c| digit(c).map(|_| c.len_utf8())).sum();
        at = span.as_ref().map_or(at + run.max(1), |span| span.end);
        found.extend(span);
    }
    found
}

/// Whether a word that names the number is glued to it.
fn follows_label(text: &str, at: usize) -> bool {
    let word = trailing(behind(text, at, 12), |c| c.is_ascii_alphanumeric());
    is_among(word, "id no nr card visa mastercard amex ssn")
}

fn is_gap(c: char) -> bool {
    matches!(c, '-' | '.' | '\u{2010}'..='\u{2015}')
        || (c.is_whitespace() && !matches!(c, '\n' | '\r'))
}

fn digit(c: char) -> Option<u8> {
    match c {
        '0'..='9' => Some(c as u8),
        '０'..='９' => Some(b'0' + (c as u32 - '０' as u32) as u8),
        _ => None,
    }
}

/// The number that starts at `start`. Other figures may follow it, such as a card's expiry date,
/// so it is tried at the end of each group of digits.
fn number(text: &str, start: usize) -> Option<Span> {
    let before = &text.as_bytes()[..start];
    if matches!(before, [.., b'0'..=b'9', b'.' | b'-']) {
        return None;
    }
    let (mut digits, mut len) = ([0; MOST_DIGITS], 0);
    let (mut groups, mut group, mut gap) = ([0; 5], 0, 0);
    let mut chars = text[start..].char_indices().chain([(text.len() - start, '\n')]);
    loop {
        let (at, c) = chars.next()?;
        if let Some(digit) =
            digit(c).or((len == 17 && matches!(c, 'x' | 'X' | 'ｘ' | 'Ｘ')).then_some(b'X'))
        {
            *digits.get_mut(len)? = digit;
            (len, groups[group], gap) = (len + 1, groups[group] + 1, 0);
            continue;
        }
        let span = start..start + at;
        if groups[group] > 0 && is_private(&digits[..len], &groups[..=group], text, &span) {
            return Some(span);
        }
        gap += 1;
        group += usize::from(gap == 1);
        if !is_gap(c) || len == 0 || gap > 3 || group == groups.len() {
            return None;
        }
    }
}

fn is_private(digits: &[u8], groups: &[usize], text: &str, span: &Span) -> bool {
    let is_valid = match groups {
        [3, 2, 4] if text[span.clone()].contains(['-', '\u{2011}', '\u{2013}']) => is_ssn(digits),
        [3, 2, 4] | [9] => {
            is_ssn(digits)
                && (is_called_ssn(behind(text, span.start, 40))
                    || is_called_ssn(ahead(text, span.end, 16)))
        }
        [18] | [6, 8, 4] | [6, 4, 4, 4] if is_chinese_id(digits) => true,
        [14..=MOST_DIGITS] | [4, 4, 4, 2..=4] | [4, 4, 4, 4, 1..=3] | [4, 6, 4..=5] | [6, 13] => {
            is_card(digits)
        }
        _ => false,
    };
    let goes_on = match text.as_bytes()[span.end..] {
        // An expiry date.
        [b'-', b'0'..=b'1', b'0'..=b'9', b'/', ..] => false,
        [b'.' | b'-', b'0'..=b'9', ..] => true,
        [next, ..] => next.is_ascii_alphanumeric(),
        [] => false,
    };
    is_valid && !goes_on
}

fn value(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}

fn is_card(digits: &[u8]) -> bool {
    let is_issued = match (value(&digits[..4]), digits.len()) {
        (4000..=4999, 16 | 19) => true,                        // Visa
        (2200..=2204 | 2221..=2720, 16) => true,               // Mir, Mastercard
        (5018 | 5020 | 5038 | 5100..=5599 | 5893, 16) => true, // Mastercard, Maestro
        (3400..=3499 | 3700..=3799, 15) => true,               // American Express
        (3000..=3059 | 3600..=3699, 14 | 16) => true,          // Diners Club
        (3528..=3589 | 3800..=3999, 14 | 16..) => true,        // JCB, Diners Club
        (6000..=6999, 16..) => true,                           // Discover, UnionPay, RuPay
        _ => false,
    };
    let luhn = digits.iter().rev().enumerate().map(|(at, digit)| {
        let weighted = u32::from(digit - b'0') << (at % 2);
        weighted / 10 + weighted % 10
    });
    is_issued && !digits.contains(&b'X') && luhn.sum::<u32>() % 10 == 0
}

/// It has no check digit, but some parts are never issued.
fn is_ssn(digits: &[u8]) -> bool {
    ![0, 666].contains(&value(&digits[..3])) && value(&digits[3..5]) > 0 && value(&digits[5..]) > 0
}

/// Whether `label`, which may be a field's name, speaks of such a number.
pub fn is_called_ssn(label: &str) -> bool {
    let label = label.to_lowercase();
    let words = || label.split(|c: char| !c.is_ascii_alphabetic());
    words().any(|word| word == "itin" || word.ends_with("ssn"))
        || words().collect::<String>().contains("socialsecurity")
        || ["社会安全", "社安"].iter().any(|name| label.contains(name))
}

/// A province, a date of birth and the check character of ISO 7064 MOD 11-2.
fn is_chinese_id(digits: &[u8]) -> bool {
    let [province, year, month, day] = [0..2, 6..10, 10..12, 12..14].map(|at| value(&digits[at]));
    let worth = |digit: &u8| if *digit == b'X' { 10 } else { u32::from(digit - b'0') };
    (11..=83).contains(&province)
        && (1900..2100).contains(&year)
        && chrono::NaiveDate::from_ymd_opt(year as i32, month, day).is_some()
        && digits.iter().fold(0, |sum, digit| (sum * 2 + worth(digit)) % 11) == 1
}

/// The IBAN whose check digits start at `at`.
fn iban(text: &str, at: usize) -> Option<Span> {
    let start = at.checked_sub(2 + usize::from(text[..at].ends_with(' ')))?;
    let is_country =
        |it: &&str| it.bytes().all(|b| b.is_ascii_alphabetic()) && starts_word(text, start);
    let country = text.get(start..start + 2).filter(is_country)?;
    let has_it = |list: &&str| list.split(' ').any(|code| code.eq_ignore_ascii_case(country));
    let len = 15 + IBAN_COUNTRIES.iter().position(has_it)?;
    let chars = ahead(text, start, 80).char_indices().filter(|(_, c)| !is_gap(*c)).take(len);
    let parts: Vec<_> = chars.map_while(|(at, c)| Some((at, c.to_digit(36)?))).collect();
    let end = start + parts.get(len - 1)?.0 + 1;
    let rest = parts[4..]
        .iter()
        .chain(&parts[..4])
        .fold(0, |rest, (_, worth)| (rest * if *worth < 10 { 10 } else { 100 } + worth) % 97);
    let ends_word = !text[end..].starts_with(|c: char| c.is_ascii_alphanumeric());
    (rest == 1 && parts[3].1 < 10 && ends_word).then_some(start..end)
}

#[cfg(test)]
mod tests {
    use crate::redact::Redactor;

    #[test]
    fn a_number_goes_however_it_is_grouped_and_what_follows_it_stays() {
        for (text, clean) in [
            ("card 4111111111111111.", "card @."),
            ("2 4111 1111 1111 1111 12/27 123", "2 @ 12/27 123"),
            ("5555-5555-5555-4444, 3782 822463 10005", "@, @"),
            ("卡号６２０００００００００００００５", "卡号@"),
            ("卡号6205 5000 0000 0000 004。", "卡号@。"),
            (r"a\n4242424242424242\n", r"a\n@\n"),
            ("IBAN: DE89 3704 0044 0532 0130 00 BIC", "IBAN: @ BIC"),
            ("gb82west12345698765432 and NO9386011117947", "@ and @"),
            (
                "4111.1111.1111.1111; 4111 - 1111 - 1111 - 1111; Visa4111111111111111-12/27",
                "@; @; Visa@-12/27",
            ),
            ("4111\u{202f}1111\u{202f}1111\u{202f}1111, DE 89 3704 0044 0532 0130 00", "@, @"),
            ("social_security_number=219099999, 219–09–9999", "social_security_number=@, @"),
            ("219099999 is my SSN", "@ is my SSN"),
            ("ID11010519491231002Ｘ, 110105 1949 1231 002X", "ID@, @"),
            ("It is 219-09-9999.", "It is @."),
            (
                "SSN 219099999; my social security number is 219 09 9999",
                "SSN @; my social security number is @",
            ),
            ("身份证11010519491231002X，或 110105 19491231 002x", "身份证@，或 @"),
        ] {
            assert_eq!(Redactor::default().text(text), clean.replace('@', "[redacted]"));
        }
        let mut json = serde_json::json!({"card": 4_111_111_111_111_111_u64, "userSsn": 219_099_999, "count": 7});
        Redactor::default().json(&mut json);
        assert_eq!(
            json,
            serde_json::json!({"card": "[redacted]", "userSsn": "[redacted]", "count": 7})
        );
    }

    #[test]
    fn other_long_numbers_stay() {
        for text in [
            "order 4111111111111112 and 112-4111111-1111111",
            "at 1767225600000004 or 0.4111111111111111 or 4111111111111111.5",
            "00000000-4111-1111-1111-111111111111 a4111111111111111 4111111111111111f",
            "DE89 3704 0044 0532 0130 01, 110105194912310021, 110105194913310021",
            "ticket 219099999, part 219 09 9999, 000-12-3456, 2026-03-21, 1-219-09-9999",
            "，ｆ１２３",
            "ports 5000 5001 5002 5003, EAN 4901234567894",
        ] {
            assert_eq!(Redactor::default().text(text), text);
        }
    }
}
