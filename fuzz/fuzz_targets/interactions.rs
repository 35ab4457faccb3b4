#![no_main]

use outboard_fuzz::{decode, seed};
use outboard_testkit::Wire;

libfuzzer_sys::fuzz_target!(init: seed::responses(Wire::Interactions), |input: &[u8]| decode(Wire::Interactions, input));
