//! The JSON Schema of a config, in draft 7, which editors of TOML understand.

use serde_json::{Map, Value, json};

use super::keys::{self, Field, ROOT, ValueType};

pub fn schema() -> Value {
    let mut schema = of(&ValueType::Table(ROOT));
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "clsweep config".into();
    schema
}

fn of(value_type: &ValueType) -> Value {
    match value_type {
        ValueType::Text => json!({ "type": "string" }),
        ValueType::Number => json!({ "type": "number" }),
        ValueType::Count => json!({ "type": "integer", "minimum": 0 }),
        ValueType::Flag => json!({ "type": "boolean" }),
        ValueType::Words(words) => json!({ "enum": words() }),
        ValueType::Suggested(words) => {
            json!({ "anyOf": [of(&ValueType::Words(*words)), of(&ValueType::Text)] })
        }
        // With `anyOf`, an editor would blame the whole list for one key.
        ValueType::Sweeps => {
            let table = of_table(&keys::sweep());
            let mut schema = table.clone();
            schema["type"] = json!(["object", "array"]);
            schema["items"] = table;
            schema
        }
        ValueType::OneOrList(item) => {
            json!({ "anyOf": [of(item), { "type": "array", "items": of(item), "minItems": 1 }] })
        }
        ValueType::Either(shapes) => json!({ "anyOf": Value::from_iter(shapes.iter().map(of)) }),
        ValueType::Named(value) => json!({ "type": "object", "additionalProperties": of(value) }),
        ValueType::Table(fields) => of_table(fields),
    }
}

fn of_table(fields: &[Field]) -> Value {
    let required = fields.iter().filter(|field| field.is_required).map(|field| field.name);
    json!({
        "type": "object",
        "properties": Map::from_iter(fields.iter().map(property)),
        "required": Value::from_iter(required),
        "additionalProperties": false,
    })
}

fn property(field: &Field) -> (String, Value) {
    let mut schema = of(&field.value_type);
    schema["description"] = field.meaning.into();
    (field.name.into(), schema)
}
