//! Numbers as spreadsheets write them. One that could be read in two ways is refused.

use std::borrow::Cow;

/// Below this, an `f64` holds every integer.
const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Points,
    /// Semicolons part the cells, which is how a spreadsheet makes room for decimal commas.
    CommasAllowed,
    /// Some early number has a comma that cannot mark thousands, so a point may.
    CommasSeen,
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit())
}

/// As in `1,250` or `-12.000`, and not in `1,5` or `0,125`.
fn may_mark_thousands(number: &str, mark: char) -> bool {
    number.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(high, low)| {
        is_digits(high) && high.len() <= 3 && high != "0" && is_digits(low) && low.len() == 3
    })
}

fn has_decimal_comma(cell: &str) -> bool {
    let number = cell.trim_matches([' ', '"', '-', '−', '+']);
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    mantissa
        .split_once(',')
        .is_some_and(|(whole, fraction)| is_digits(whole) && is_digits(fraction))
        && !may_mark_thousands(number, ',')
}

impl Notation {
    /// Judges by the start of a file, whose last row may be cut.
    pub fn of(preview: &str, is_cut: bool, separator: u8) -> Self {
        let rows = preview.rsplit_once(['\n', '\r']).filter(|_| is_cut).map_or(preview, |it| it.0);
        match separator {
            b',' => Self::Points,
            _ if rows.split([separator.into(), '\n', '\r']).any(has_decimal_comma) => {
                Self::CommasSeen
            }
            b';' => Self::CommasAllowed,
            _ => Self::Points,
        }
    }

    /// The cell as the language writes it. What is no number at all is left for its parser to refuse.
    pub fn literal(self, cell: &str, is_integer: bool) -> Result<Cow<'_, str>, String> {
        let points_are_plain = !is_integer && self != Self::CommasSeen;
        if cell.bytes().all(|it| matches!(it, b'0'..=b'9' | b'-') || it == b'.' && points_are_plain)
        {
            return Ok(cell.into());
        }
        let text = cell.replace('−', "-");
        if text.starts_with('(') {
            return Err(format!("the brackets in `{cell}` may mean a negative number; write `-`"));
        }
        if text.contains(',')
            && (self == Self::Points || is_integer && may_mark_thousands(&text, ','))
        {
            return Err(format!(
                "the comma in `{cell}` may be a decimal point or mark thousands; leave out marks of thousands, and write decimals with `.` or part the cells with `;`"
            ));
        }
        if (is_integer || self == Self::CommasSeen) && may_mark_thousands(&text, '.') {
            return Err(format!(
                "the point in `{cell}` may be a decimal point or mark thousands; write it as the other numbers are, with no marks of thousands"
            ));
        }
        let text = text.replacen(',', ".", 1);
        // A spreadsheet writes `3.0` and `1E+03` for integers too.
        let needs_plain_digits = is_integer && text.contains(['.', 'e', 'E']);
        let number = needs_plain_digits.then(|| text.parse::<f64>().ok()).flatten();
        Ok(number.filter(|it| it.abs() < EXACT).map_or(text, |it| it.to_string()).into())
    }
}
