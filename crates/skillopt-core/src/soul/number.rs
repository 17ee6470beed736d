//! Numbers as people write them. Each reader takes folded text, and gives back what follows.

use super::vocabulary::Token;

/// The number, or the range in a number's place, that `text` starts with.
pub fn read(text: &str) -> Option<(Token, &str)> {
    let between = word(text, "between");
    let (first, rest) = single(between.unwrap_or(text))?;
    let after_unit = rest.trim_start().trim_start_matches('%').trim_start();
    let joint = after_unit
        .strip_prefix(['-', '–', '—', '~', '〜', '到', '至', '或'])
        .or_else(|| word(after_unit, "to").or_else(|| word(after_unit, "or")))
        .or_else(|| between.and_then(|_| word(after_unit, "and")));
    if let Some((_, rest)) = joint.and_then(|joint| single(joint.trim_start())) {
        return Some((Token::Vague, rest));
    }
    match rest.strip_prefix(['几', '多', '来']) {
        Some(rest) => Some((Token::Vague, rest)),
        None => Some((first, rest)),
    }
}

fn single(text: &str) -> Option<(Token, &str)> {
    let exact = digits(text).or_else(|| english(text));
    exact.map(|(value, rest)| (Token::Number(value), rest)).or_else(|| chinese(text))
}

/// What follows `expected` and its blank, if `text` starts with that whole word.
pub fn word<'a>(text: &'a str, expected: &str) -> Option<&'a str> {
    let rest = text.strip_prefix(expected)?;
    (!rest.starts_with(|c: char| c.is_ascii_alphabetic())).then(|| rest.trim_start())
}

/// `12`, `-3`, `.05`, `2,5` or `1,000`.
fn digits(text: &str) -> Option<(f64, &str)> {
    let run = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let (sign, mut rest) = text.strip_prefix(['-', '−']).map_or(("", text), |rest| ("-", rest));
    let mut number = format!("{sign}{}", &rest[..run(rest)]);
    rest = &rest[run(rest)..];
    while let Some(after) = rest.strip_prefix(['.', ',']).filter(|after| run(after) > 0) {
        let is_comma = rest.starts_with(',');
        if number.contains('.') || is_comma && number == sign {
            break;
        }
        let is_thousands = is_comma && run(after) == 3 && number != "0";
        number.extend([if is_thousands { "" } else { "." }, &after[..run(after)]]);
        rest = &after[run(after)..];
    }
    Some((number.parse().ok()?, rest))
}

/// "twenty five", "a dozen", "two and a half".
fn english(text: &str) -> Option<(f64, &str)> {
    if let Some(rest) = word(text, "half a dozen") {
        return Some((6.0, rest));
    }
    if let Some(rest) = word(text, "half a").or_else(|| word(text, "half")) {
        return Some((0.5, rest));
    }
    let scale = |text| {
        let scales = [("single", 1.0), ("dozen", 12.0), ("hundred", 100.0), ("thousand", 1000.0)];
        scales.into_iter().find_map(|(name, scale)| Some((scale, word(text, name)?)))
    };
    let (mut value, mut rest) = below_hundred(text).or_else(|| scale(word(text, "a")?))?;
    if let Some((scale, after)) = scale(rest) {
        (value, rest) = (value * scale, after);
    }
    let more = below_hundred(word(rest, "and").unwrap_or(rest)).filter(|_| value >= 100.0);
    let half = word(rest, "and a half").map(|rest| (0.5, rest));
    let tenths = word(rest, "point").and_then(below_hundred).map(|(n, rest)| (n / 10.0, rest));
    let (extra, rest) = more.or(half).or(tenths).unwrap_or((0.0, rest));
    Some((value + extra, rest))
}

fn below_hundred(text: &str) -> Option<(f64, &str)> {
    const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve \
        thirteen fourteen fifteen sixteen seventeen eighteen nineteen";
    const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
    let find = |names: &str, text| {
        names.split(' ').zip(0u8..).find_map(|(name, n)| Some((f64::from(n), word(text, name)?)))
    };
    let Some((tens, rest)) = find(TENS, text) else { return find(SMALL, text) };
    let (units, rest) = find(SMALL, rest).filter(|(n, _)| *n < 10.0).unwrap_or((0.0, rest));
    Some((20.0 + 10.0 * tens + units, rest))
}

/// 两, 十五, 一百零五, 二点五, 一打. Two digits in a row, as in 两三, are a range.
fn chinese(text: &str) -> Option<(Token, &str)> {
    let digit = |c: char| {
        let c = match c {
            '两' => '二',
            '〇' => '零',
            c => c,
        };
        "零一二三四五六七八九".chars().zip(0u8..).find(|(d, _)| *d == c).map(|(_, n)| f64::from(n))
    };
    let scale = |c| match c {
        '十' => Some(10.0),
        '百' => Some(100.0),
        '千' => Some(1000.0),
        _ => None,
    };
    let mut rest = text.trim_start_matches(|c| digit(c).or(scale(c)).is_some());
    let whole = Some(&text[..text.len() - rest.len()]).filter(|whole| !whole.is_empty())?;
    // A last digit with no 零 before it is one place below the scale before it: 一百二 is 120.
    let (mut value, mut pending, mut place) = (0.0, None, 1.0);
    for c in whole.chars() {
        match (scale(c), digit(c)) {
            (Some(scale), _) => {
                value += pending.take().unwrap_or(1.0) * scale;
                place = scale / 10.0;
            }
            _ if pending.is_some() => return Some((Token::Vague, rest)),
            (_, Some(0.0)) => place = 1.0,
            (_, digit) => pending = digit,
        }
    }
    value += pending.unwrap_or(0.0) * place;
    if let Some(decimals) =
        rest.strip_prefix('点').filter(|d| d.starts_with(|c| digit(c).is_some()))
    {
        rest = decimals.trim_start_matches(|c| digit(c).is_some());
        let digits = decimals.chars().map_while(digit).zip(1..);
        value += digits.map(|(digit, place)| digit / 10f64.powi(place)).sum::<f64>();
    }
    Some(match rest.strip_prefix('打') {
        Some(rest) => (Token::Number(value * 12.0), rest),
        None => (Token::Number(value), rest),
    })
}
