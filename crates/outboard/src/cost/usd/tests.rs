use super::*;

fn usd(text: &str) -> Usd {
    text.parse().unwrap()
}

#[test]
fn prints_plain_digits() {
    for (text, printed) in [("0.500", "0.5"), ("1.13e-05", "0.0000113"), ("1E3", "1000"), ("0.0", "0"), ("-0", "0")] {
        assert_eq!(usd(text).to_string(), printed);
    }
}

#[test]
fn a_precision_rounds_or_pads() {
    assert_eq!(format!("{:.2}|{:>7.3}|{:.0}", usd("0.019"), usd("2"), usd("1.7")), "0.02|  2.000|2");
    assert_eq!(format!("{:.40}", usd("1")).len(), 42);
}

#[test]
fn a_number_means_the_digits_that_were_written() {
    for text in ["0.05", "\"0.05\"", "5e-2"] {
        assert_eq!(serde_json::from_str::<Usd>(text).unwrap(), usd("0.05"));
        assert_eq!(serde_saphyr::from_str::<Usd>(text).unwrap(), usd("0.05"));
    }
    assert_eq!(serde_json::from_str::<Usd>("10").unwrap(), usd("10"));
    assert_eq!(serde_json::to_string(&usd("0.05")).unwrap(), "\"0.05\"");
    assert_eq!(usd("0.0076509169").to_f64(), 0.0076509169);
}

#[test]
fn float_noise_is_rounded_away() {
    assert_eq!(Usd::from_f64(0.1 + 0.2), Some(usd("0.3")));
    assert_eq!(Usd::from_f64(f64::MIN_POSITIVE), Some(Usd::ZERO));
}

#[test]
fn what_is_not_an_amount_is_refused() {
    for text in ["", " ", ".", "$1", "free", "-0.01", "NaN", "inf", "1e13", "1e999999999999", &"9".repeat(100)] {
        assert!(text.parse::<Usd>().is_err(), "{text:?}");
    }
    for json in ["-1", "-0.5", "1e300", "18446744073709551615", "null", "true", "{}", "[1]"] {
        assert!(serde_json::from_str::<Usd>(json).is_err(), "{json}");
    }
    for float in [f64::NAN, f64::INFINITY, f64::MAX, -1.0] {
        assert_eq!(Usd::from_f64(float), None);
    }
    assert!(serde_saphyr::from_str::<Usd>(".nan").is_err());
}

#[test]
fn arithmetic_stops_at_the_bounds() {
    let (least, most) = (usd("0.000000000000001"), usd("1000000000000"));

    assert_eq!(most + most, most);
    assert_eq!(most.times(u64::MAX), most);
    assert_eq!(most.for_tokens(u64::MAX), most);
    assert_eq!(least.saturating_sub(most), Usd::ZERO);
    assert_eq!(most.saturating_sub(least) + least, most);
    assert_eq!(most.fits(least), Some(u64::MAX));
    assert_eq!(most.tokens_at(least), Some(u64::MAX));
}

#[test]
fn a_budget_buys_whole_units() {
    assert_eq!(usd("0.05").fits(usd("0.01")), Some(5));
    assert_eq!(usd("0.049").fits(usd("0.01")), Some(4));
    assert_eq!(Usd::ZERO.fits(usd("0.01")), Some(0));
    assert_eq!(usd("0.05").fits(Usd::ZERO), None);
}

#[test]
fn ticks_convert_exactly() {
    assert_eq!(Usd::scaled(160_708_500, 10), usd("0.01607085"));
}
