//! Reads what a host says that a request cost. Gateways add it to the usage object of any wire.

use serde_json::Value;

use crate::cost::Usd;

pub(super) fn stated(usage: &Value) -> Option<Usd> {
    if let Some(ticks) = usage["cost_in_usd_ticks"].as_u64() {
        return Some(Usd::scaled(ticks, 10));
    }
    let charged =
        [&usage["gateway_cost"], &usage["cost"]["total_cost"], &usage["cost"]].into_iter().find_map(dollars)?;
    // With the user's own key a gateway charges only its share, and the vendor bills the rest.
    let upstream = [&usage["cost_details"]["upstream_inference_cost"], &usage["market_cost"]];
    Some(if usage["is_byok"] == true { charged + upstream.into_iter().find_map(dollars)? } else { charged })
}

/// An amount written as a number or as a decimal string.
pub(super) fn dollars(amount: &Value) -> Option<Usd> {
    amount.as_str().map_or_else(|| Usd::from_f64(amount.as_f64()?), |text| text.parse().ok())
}
