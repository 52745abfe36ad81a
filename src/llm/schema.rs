//! JSON Schemas in the subset that strict function calling accepts.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

/// Optional arguments must be `Option`s: every property becomes required, and null stands for absent.
pub fn strict_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(make_strict)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.remove("description");
    schema.to_value()
}

fn make_strict(schema: &mut schemars::Schema) {
    for keyword in ["$schema", "title", "format", "default", "minimum"] {
        schema.remove(keyword);
    }
    if let Some(variants) = schema.remove("oneOf") {
        schema.insert("anyOf".to_owned(), variants);
    }
    let is_object = schema.get("type").is_some_and(|kind| kind == "object");
    if let Some(properties) = schema.get("properties").cloned().or(is_object.then(|| json!({}))) {
        let names: Vec<&String> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
        schema.insert("required".to_owned(), json!(names));
        schema.insert("additionalProperties".to_owned(), json!(false));
        schema.insert("properties".to_owned(), properties);
    }
}

/// The usual form, in which an optional argument is left out. Small models and their servers cope better with it.
pub fn relaxed(tool: &super::ToolSpec) -> Value {
    let mut schema = tool.parameters.clone();
    let mut required = Vec::new();
    for (name, property) in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten().filter(|_| tool.is_strict)
    {
        match property["type"].as_array().and_then(|types| types.first().cloned()) {
            Some(own_type) => property["type"] = own_type,
            None => required.push(name.clone()),
        }
        if let Some(values) = property.get_mut("enum").and_then(Value::as_array_mut) {
            values.retain(|value| !value.is_null());
        }
    }
    if tool.is_strict {
        schema["required"] = required.into();
    }
    schema
}
