#![no_main]

use outboard::Definition;

libfuzzer_sys::fuzz_target!(init: outboard_fuzz::seed::agent_files(), |text: &str| {
    let Ok(definition) = Definition::parse(text) else { return };
    let json = definition.to_json();
    if json.get().len() <= Definition::MAX_BYTES {
        let again = Definition::parse(json.get()).expect("an agent's own JSON is an agent file");
        assert_eq!(again.to_json(), json);
    }
    if let Ok(agent) = definition.builder().and_then(|builder| builder.build()) {
        agent.check();
    }
});
