use serde_json::{Value, json};

use super::*;

fn with(property: Value) -> Value {
    json!({"type": "object", "properties": {"a": property}, "required": ["a"]})
}

fn normalized(schema: Value) -> Value {
    normalize(&schema.into()).to_value()
}

fn strict(mode: &StrictMode, schema: Value) -> Option<Value> {
    mode.form_of(&normalize(&schema.into())).map(|form| form.to_value())
}

#[test]
fn other_spellings_become_draft_2020_12() {
    let text = json!({"type": "string"});
    let cases = [
        (json!({"type": "int"}), json!({"type": "integer"})),
        (json!({"type": ["STRING", "str", "None"]}), json!({"type": ["string", "null"]})),
        (json!({"type": "any", "description": null, "default": null}), json!({"default": null})),
        (json!("bool"), json!({"type": "boolean"})),
        (json!(true), json!({})),
        (json!({"minimum": 0, "exclusiveMinimum": true}), json!({"exclusiveMinimum": 0})),
        (json!({"maximum": 9, "exclusiveMaximum": false}), json!({"maximum": 9})),
        (json!({"items": [text], "additionalItems": false}), json!({"prefixItems": [text], "items": false})),
        (json!({"type": "list", "items": "str"}), json!({"type": "array", "items": text})),
        (
            json!({"type": "string", "enum": ["x"], "nullable": true}),
            json!({"type": ["string", "null"], "enum": ["x", null]}),
        ),
        (json!({"oneOf": [text], "nullable": true}), json!({"anyOf": [{"oneOf": [text]}, {"type": "null"}]})),
        (json!({"properties": {"b": {"required": true}}}), json!({"properties": {"b": {}}, "required": ["b"]})),
        (json!({"properties": []}), json!({"properties": {}})),
        (json!({"allOf": [text], "title": "A"}), json!({"type": "string", "title": "A"})),
        (
            json!({"dependencies": {"b": ["c"], "c": text}}),
            json!({"dependentRequired": {"b": ["c"]}, "dependentSchemas": {"c": text}}),
        ),
    ];
    for (written, standard) in cases {
        assert_eq!(normalized(with(written)), with(standard));
    }
}

#[test]
fn order_digits_and_properties_named_like_keywords_stay() {
    let schema = r#"{"type":"object","properties":{"type":{"maximum":1.10},"nullable":{"default":{"type":"int"}},"id":{},"definitions":{}}}"#;
    assert_eq!(normalize(&schema.parse().unwrap()).get(), schema);
}

#[test]
fn every_reference_comes_to_name_a_definition_of_the_root() {
    let order = json!({"type": "object", "properties": {
        "pair": {"items": [{"type": "int"}]},
        "first": {"$ref": "#/definitions/An%20order/properties/pair/items/0"},
    }});
    let schema = json!({"$id": "urn:order", "$ref": "#/definitions/An%20order", "definitions": {"An order": order}});
    let properties = json!({"pair": {"prefixItems": [{"type": "integer"}]}, "first": {"$ref": "#/$defs/0"}});
    let expected = json!({"type": "object", "properties": properties, "$defs": {"0": {"type": "integer"}}});
    assert_eq!(normalized(schema), expected);

    let anchored = json!({"items": {"$ref": "#city"}, "$defs": {"City": {"$anchor": "city"}}});
    assert_eq!(normalized(anchored.clone()), anchored);
}

#[test]
fn a_reference_that_leads_only_to_itself_ends() {
    for schema in [json!({"$ref": "#"}), json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]})] {
        let (_, input) = object_root("", &normalize(&schema.into()));
        assert!(has_object_root(&mut input.into()));
    }
}

#[test]
fn only_what_is_invalid_is_given_up() {
    let schema = json!({"type": "object", "required": ["n"], "properties": {
        "n": {"type": "integer", "minimum": "one"},
        "when": {"type": "datetime", "description": "When."},
        "code": {"type": "string", "pattern": "("},
        "lost": {"$ref": "#/$defs/Lost"},
        "note": "Any remark.",
    }});
    let salvaged = salvage(&schema.into()).to_value();
    let also = |keywords: &str| format!("This JSON Schema also applies: {keywords}");
    let properties = json!({
        "n": {"type": "integer", "description": also(r#"{"minimum":"one"}"#)},
        "when": {"description": format!("When.\n\n{}", also(r#"{"type":"datetime"}"#))},
        "code": {"type": "string", "description": also(r#"{"pattern":"("}"#)},
        "lost": {"description": also(r##"{"$ref":"#/$defs/Lost"}"##)},
        "note": {"description": "Any remark."},
    });
    assert_eq!(salvaged, json!({"type": "object", "required": ["n"], "properties": properties}));
}

#[test]
fn a_union_at_the_root_becomes_one_object_that_needs_what_every_case_needs() {
    let case =
        |kind: &str, own: &str| json!({"properties": {"kind": {"const": kind}, own: {}}, "required": ["kind", own]});
    let schema =
        json!({"oneOf": [case("mail", "email"), {"$ref": "#/$defs/Call"}], "$defs": {"Call": case("call", "phone")}});

    let (description, input) = object_root("Contacts.", &schema.into());

    let kind = json!({"anyOf": [{"const": "mail"}, {"const": "call"}]});
    assert_eq!(input.to_value()["properties"], json!({"kind": kind, "email": {}, "phone": {}}));
    assert_eq!(input.to_value()["required"], json!(["kind"]));
    assert!(description.starts_with("Contacts.\n\n") && description.contains(r#"{"oneOf":["#), "{description}");
}

#[test]
fn no_strict_form_shuts_out_what_the_schema_asks_for() {
    let text = json!({"type": "string"});
    let open = [
        json!({}),
        json!({"type": "object"}),
        json!({"type": ["object", "null"], "additionalProperties": text}),
        json!({"type": "object", "properties": {"b": text}, "required": ["b"], "additionalProperties": true}),
        json!({"type": "object", "properties": {"b": text}, "required": ["b", "c"]}),
        json!({"type": "object", "patternProperties": {"^x": text}, "additionalProperties": false}),
        json!({"type": "array"}),
        json!({"type": "array", "items": true}),
        json!({"type": "array", "items": [text, {"type": "number"}]}),
        json!({"allOf": [with(text.clone()), {"properties": {"b": text}}]}),
        json!({"properties": {"b": text}, "required": ["b"], "anyOf": [with(text.clone())]}),
        json!({"enum": [{"b": 1}]}),
    ];
    let roots = [json!({"type": "array", "items": text}), json!({"anyOf": [with(text.clone())]}), text.clone()];
    for schema in open.into_iter().map(with).chain(roots) {
        for mode in [&StrictMode::CLAUDE, &StrictMode::OPENAI] {
            assert_eq!(strict(mode, schema.clone()), None, "{schema}");
        }
    }
}

#[test]
fn each_vendor_has_its_own_limits() {
    let many = |count: usize, property: Value, is_required: bool| {
        let properties: serde_json::Map<_, _> = (0..count).map(|n| (format!("p{n}"), property.clone())).collect();
        json!({"type": "object", "required": Vec::from_iter(properties.keys().filter(|_| is_required)), "properties": properties})
    };
    let text = json!({"type": "string"});
    let cases = [
        (many(24, text.clone(), false), [true, false]),
        (many(25, text.clone(), false), [false, false]),
        (many(17, json!({"type": ["string", "null"]}), true), [false, true]),
        (with(json!({"type": "array", "items": {"$ref": "#"}})), [false, true]),
        ((0..11).fold(text, |inner, _| with(inner)), [true, false]),
    ];
    for (schema, taken) in cases {
        assert_eq!(
            [&StrictMode::CLAUDE, &StrictMode::OPENAI].map(|mode| strict(mode, schema.clone()).is_some()),
            taken
        );
    }
}

#[test]
fn a_strict_form_says_in_words_what_it_has_no_keyword_for() {
    let also = |keywords: &str| format!("This JSON Schema also applies: {keywords}");
    let cases = [
        (json!({"type": "integer", "minimum": 3}), json!({"type": "integer", "description": also(r#"{"minimum":3}"#)})),
        (json!({"type": "string", "pattern": "^\\d+$"}), json!({"type": "string", "pattern": "^\\d+$"})),
        (
            json!({"type": "string", "pattern": "(?!x)"}),
            json!({"type": "string", "description": also(r#"{"pattern":"(?!x)"}"#)}),
        ),
        (json!({"const": "x"}), json!({"type": "string", "enum": ["x"]})),
        (json!({"enum": ["x", null]}), json!({"anyOf": [{"type": "string", "enum": ["x"]}, {"type": "null"}]})),
        (
            json!({"$ref": "#/$defs/City", "description": "To."}),
            json!({"anyOf": [{"$ref": "#/$defs/City"}], "description": "To."}),
        ),
    ];
    for (written, sent) in cases {
        let mut schema = with(written);
        schema["$defs"] = json!({"City": {"type": "string"}});
        assert_eq!(strict(&StrictMode::OPENAI, schema).unwrap()["properties"]["a"], sent);
    }
}
