use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn merged(a: &Cost, b: &Cost) -> Cost {
    let mut sum = a.clone();
    sum += b;
    sum
}

fn cents(cents: u64) -> Usd {
    Usd::scaled(cents, 2)
}

#[test]
fn json_holds_amounts_as_strings() {
    let server_tools = [("web_search".to_owned(), cents(2))].into();
    let known = Cost::estimated(CostParts { cache_read: Some(cents(1)), server_tools, ..CostParts::default() });
    let cost = merged(&known, &Cost::unknown("container time"));
    let stored = json!({
        "usd": "0.03",
        "parts": {"cacheRead": "0.01", "serverTools": {"web_search": "0.02"}},
        "status": "partial",
        "missing": ["container time"],
    });

    assert_eq!(serde_json::to_value(&cost).unwrap(), stored);
    assert_eq!(serde_json::from_value::<Cost>(stored).unwrap(), cost);
}

#[test]
fn an_unknown_cost_shows_no_amount() {
    let cost: Cost = ["b", "a", "b"].into_iter().map(Cost::unknown).sum();

    assert_eq!(cost.to_string(), "unknown (not priced: a, b)");
    assert_eq!(serde_json::to_value(&cost).unwrap(), json!({"parts": {}, "status": "partial", "missing": ["a", "b"]}));
}

#[test]
fn a_sum_is_reported_only_if_every_term_is() {
    let stated = Cost::reported(cents(5));

    assert_eq!([&stated, &stated].into_iter().sum::<Cost>(), Cost::reported(cents(10)));
    assert_eq!(merged(&stated, &Cost::estimated(CostParts::default())).status, CostStatus::Estimated);
}

#[test]
fn a_precision_applies_to_the_amount() {
    assert_eq!(format!("{:.2}", Cost::reported(Usd::scaled(1289, 4))), "$0.13");
}

fn amount() -> impl Strategy<Value = Usd> {
    prop_oneof![Just(Usd::ZERO), (any::<u64>(), 6..20_u32).prop_map(|(units, places)| Usd::scaled(units, places))]
}

prop_compose! {
    fn parts()(
        [input, output, cache_read, cache_write, reasoning] in prop::array::uniform5(prop::option::of(amount())),
        server_tools in btree_map("[ab]", amount(), 0..2),
    ) -> CostParts {
        CostParts { input, output, cache_read, cache_write, reasoning, server_tools }
    }
}

fn cost() -> impl Strategy<Value = Cost> {
    let term = prop_oneof![
        amount().prop_map(Cost::reported),
        parts().prop_map(Cost::estimated),
        "[abc]".prop_map(Cost::unknown),
    ];
    vec(term, 0..3).prop_map(|terms| terms.into_iter().sum())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn merging_does_not_depend_on_grouping_or_order(a in cost(), b in cost(), c in cost()) {
        prop_assert_eq!(merged(&merged(&a, &b), &c), merged(&a, &merged(&b, &c)));
        prop_assert_eq!(merged(&a, &b), merged(&b, &a));
        prop_assert_eq!(merged(&a, &Cost::default()), a);
    }

    #[test]
    fn merging_never_hides_a_gap(a in cost(), b in cost()) {
        let sum = merged(&a, &b);
        prop_assert_eq!(sum.usd.is_none(), a.usd.is_none() && b.usd.is_none());
        prop_assert_eq!(sum.status == CostStatus::Partial, [a.status, b.status].contains(&CostStatus::Partial));
        prop_assert!(a.missing.iter().chain(&b.missing).all(|what| sum.missing.contains(what)));
    }

    #[test]
    fn estimated_parts_add_up(a in parts(), b in parts()) {
        let sum = merged(&Cost::estimated(a), &Cost::estimated(b));
        prop_assert_eq!(sum.usd, Some(sum.parts.total()));
    }
}
