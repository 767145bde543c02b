//! The JSON Schema of a config, in draft 7, which editors of TOML understand.

use serde_json::{Map, Value, json};

use super::keys::{Field, ROOT, Shape};

pub fn schema() -> Value {
    let mut schema = of(&Shape::Table(ROOT));
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "clsweep config".into();
    schema
}

fn of(shape: &Shape) -> Value {
    match shape {
        Shape::Text => json!({ "type": "string" }),
        Shape::Number => json!({ "type": "number" }),
        Shape::Count => json!({ "type": "integer", "minimum": 0 }),
        Shape::Flag => json!({ "type": "boolean" }),
        Shape::Words(words) => json!({ "enum": words() }),
        Shape::Suggested(words) => {
            json!({ "anyOf": [of(&Shape::Words(*words)), of(&Shape::Text)] })
        }
        // With `anyOf`, an editor would blame the whole list for one key.
        Shape::OneOrList(table @ Shape::Table(_)) => {
            let mut schema = of(table);
            (schema["type"], schema["items"]) = (json!(["object", "array"]), of(table));
            schema
        }
        Shape::OneOrList(item) => {
            json!({ "anyOf": [of(item), { "type": "array", "items": of(item), "minItems": 1 }] })
        }
        Shape::Either(shapes) => json!({ "anyOf": Value::from_iter(shapes.iter().map(of)) }),
        Shape::Named(value) => json!({ "type": "object", "additionalProperties": of(value) }),
        Shape::Table(fields) => {
            let required = fields.iter().filter(|field| field.is_required).map(|field| field.name);
            json!({
                "type": "object",
                "properties": Map::from_iter(fields.iter().map(property)),
                "required": Value::from_iter(required),
                "additionalProperties": false,
            })
        }
    }
}

fn property(field: &Field) -> (String, Value) {
    let mut schema = of(&field.shape);
    schema["description"] = field.meaning.into();
    (field.name.into(), schema)
}
