//! Numbers as people read them.

use outboard::{Cost, CostStatus, Usd};

/// `12,400`.
pub(crate) fn count(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// `1 search`, `2 searches`.
pub(crate) fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

/// `4.2 kB`.
pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        0..1000 => format!("{bytes} B"),
        1000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// `$0.0123`. What is not free never reads as free.
pub(crate) fn dollars(usd: Usd) -> String {
    match format!("${usd:.4}") {
        rounded if rounded == "$0.0000" && usd != Usd::ZERO => "<$0.0001".into(),
        rounded => rounded,
    }
}

/// A cost for a table: `≥` marks an amount that is incomplete.
pub(crate) fn brief(cost: &Cost) -> String {
    match (cost.usd, cost.status) {
        (Some(usd), CostStatus::Partial) => format!("≥{}", dollars(usd)),
        (Some(usd), _) => dollars(usd),
        (None, CostStatus::Partial) => "unknown".into(),
        (None, _) => "-".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_as_people_write_them() {
        assert_eq!([count(999), count(1000), count(12_003_400)], ["999", "1,000", "12,003,400"]);
        assert_eq!([size(999), size(4200), size(999_999)], ["999 B", "4.2 kB", "1.0 MB"]);
        assert_eq!(
            ["0", "0.00001", "1.5"].map(|usd| dollars(usd.parse().unwrap())),
            ["$0.0000", "<$0.0001", "$1.5000"]
        );
    }
}
