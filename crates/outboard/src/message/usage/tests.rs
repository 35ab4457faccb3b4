use proptest::collection::btree_map;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

#[test]
fn json_is_camel_case_and_leaves_out_what_was_not_reported() {
    let stored = json!({"inputTokens": 0, "cacheWrite1hTokens": 7, "serverToolRequests": {"web_search": 1}});
    let usage: Usage = serde_json::from_value(stored.clone()).unwrap();

    assert_eq!(usage.cache_write_1h_tokens, Some(7));
    assert_eq!(serde_json::to_value(&usage).unwrap(), stored);
}

#[test]
fn a_field_from_a_later_version_is_ignored() {
    assert!(serde_json::from_value::<Usage>(json!({"audioTokens": 3})).unwrap().is_empty());
}

#[test]
fn a_reported_zero_is_not_empty() {
    assert!(!Usage { output_tokens: Some(0), ..Usage::default() }.is_empty());
}

fn token_counts(usage: &Usage) -> [Option<u64>; 7] {
    [
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        usage.cache_write_1h_tokens,
        usage.reasoning_tokens,
        usage.tool_use_tokens,
    ]
}

fn count() -> impl Strategy<Value = u64> {
    prop_oneof![Just(0), 1..1000_u64, any::<u64>()]
}

prop_compose! {
    fn usage()(
        tokens in prop::array::uniform7(prop::option::of(count())),
        server_tool_use in btree_map("[abc]", count(), 0..3),
        server_tool_requests in btree_map("[abc]", count(), 0..3),
    ) -> Usage {
        Usage {
            input_tokens: tokens[0],
            output_tokens: tokens[1],
            cache_read_tokens: tokens[2],
            cache_write_tokens: tokens[3],
            cache_write_1h_tokens: tokens[4],
            reasoning_tokens: tokens[5],
            tool_use_tokens: tokens[6],
            server_tool_use,
            server_tool_requests,
        }
    }
}

fn merged(a: &Usage, b: &Usage) -> Usage {
    [a, b].into_iter().sum()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn merging_does_not_depend_on_grouping_or_order(a in usage(), b in usage(), c in usage()) {
        prop_assert_eq!(merged(&merged(&a, &b), &c), merged(&a, &merged(&b, &c)));
        prop_assert_eq!(merged(&a, &b), merged(&b, &a));
        prop_assert_eq!(merged(&a, &Usage::default()), a);
    }

    #[test]
    fn merging_never_turns_unreported_into_zero(a in usage(), b in usage()) {
        let sum = merged(&a, &b);
        for ((a, b), sum) in token_counts(&a).into_iter().zip(token_counts(&b)).zip(token_counts(&sum)) {
            prop_assert_eq!(sum, a.into_iter().chain(b).reduce(u64::saturating_add));
        }
        for name in ["a", "b", "c"] {
            let counts = [&a, &b].into_iter().filter_map(|usage| usage.server_tool_use.get(name).copied());
            prop_assert_eq!(sum.server_tool_use.get(name).copied(), counts.reduce(u64::saturating_add));
        }
    }
}
