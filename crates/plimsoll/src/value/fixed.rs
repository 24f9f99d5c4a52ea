//! Fixed-point numbers in decimal, exactly: an `f64` has too few bits for them.

/// Enough decimal places to tell apart any two numbers with 62 fraction bits.
const MAX_PLACES: u32 = 19;

/// The nearest raw value to `whole + digits / 10^places`, halves away from zero.
fn scale(whole: u128, digits: u128, places: u32, fraction_bits: u32) -> u128 {
    let unit = 10u128.pow(places);
    (whole << fraction_bits) + ((digits << fraction_bits) + unit / 2) / unit
}

/// The raw value of unsigned decimal text such as `3.25` or `1e-3`.
pub(super) fn from_decimal(text: &str, fraction_bits: u32) -> Option<i128> {
    // Whoever wrote an exponent had a float, whose shortest digits lose nothing.
    let plain = text.contains(['e', 'E']).then(|| text.parse::<f64>().map(|it| it.to_string()));
    let plain = plain.transpose().ok()?;
    let text = plain.as_deref().unwrap_or(text);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let fraction = fraction.get(..MAX_PLACES as usize).unwrap_or(fraction);
    let whole = whole.parse::<u64>().ok()?.into();
    scale(whole, fraction.parse().ok()?, fraction.len() as u32, fraction_bits).try_into().ok()
}

/// The shortest decimal that reads back as `raw`.
pub(super) fn to_decimal(raw: i64, fraction_bits: u32) -> String {
    let magnitude = u128::from(raw.unsigned_abs());
    let (whole, fraction) = (magnitude >> fraction_bits, magnitude % (1 << fraction_bits));
    let digits =
        |places| (fraction * 10u128.pow(places) + (1 << fraction_bits >> 1)) >> fraction_bits;
    let exact = |&places: &u32| scale(whole, digits(places), places, fraction_bits) == magnitude;
    let places = (1..MAX_PLACES).find(exact).unwrap_or(MAX_PLACES);
    let sign = if raw < 0 { "-" } else { "" };
    format!("{sign}{whole}.{:0width$}", digits(places), width = places as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_short_and_read_back() {
        assert_eq!(to_decimal(-3 << 15, 16), "-1.5");
        assert_eq!(to_decimal(from_decimal("3.14", 16).unwrap() as i64, 16), "3.14");
        assert_eq!(from_decimal("2.5E-01", 4), Some(4));
        for fraction_bits in 0..=62 {
            for raw in [0, 1, 2, 3, 12345, i64::MAX / 3, i64::MAX - 1, i64::MAX] {
                let text = to_decimal(raw, fraction_bits);
                assert_eq!(from_decimal(&text, fraction_bits), Some(raw.into()), "{text}");
            }
        }
    }
}
