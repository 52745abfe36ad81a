//! Builds the JSON Schemas of the tools' arguments, in the forms that the APIs accept.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Map, Value, json};

/// Returns the schema of `T` in the subset that strict function calling accepts.
/// Every property becomes required, so an optional argument must be an `Option`, which the model sets to null.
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
    let properties = match schema.get("properties") {
        Some(properties) => properties.clone(),
        None if schema.get("type").is_some_and(|kind| kind == "object") => json!({}),
        None => return,
    };
    let names: Vec<&String> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    schema.insert("required".to_owned(), json!(names));
    schema.insert("additionalProperties".to_owned(), json!(false));
    schema.insert("properties".to_owned(), properties);
}

/// Returns a tool's schema in the ordinary form, in which an optional argument is left out instead of being null.
/// Small models and their servers cope better with this form.
pub fn relaxed_schema(tool: &super::ToolSpec) -> Value {
    let mut schema = tool.parameters.clone();
    if !tool.is_strict {
        return schema;
    }
    let mut required = Vec::new();
    for (name, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        // An optional argument has a list of types, such as `["string", "null"]`.
        match property["type"].as_array().and_then(|types| types.first().cloned()) {
            Some(non_null_type) => property["type"] = non_null_type,
            None => required.push(name.clone()),
        }
        if let Some(values) = property.get_mut("enum").and_then(Value::as_array_mut) {
            values.retain(|value| !value.is_null());
        }
    }
    schema["required"] = required.into();
    schema
}

/// Rewrites another program's schema so that its top is a plain object, as providers refuse any other. The properties
/// of a union's branches are merged, and the tool itself still checks that a call fits one of them.
pub fn flatten_schema(mut schema: Map<String, Value>) -> Value {
    let whole = Value::from(schema.clone());
    let mut properties = whole["properties"].as_object().cloned().unwrap_or_default();
    let mut required = whole["required"].as_array().cloned().unwrap_or_default();
    for keyword in ["$ref", "allOf", "anyOf", "oneOf"] {
        let branches = match schema.shift_remove(keyword) {
            Some(Value::Array(branches)) => branches,
            Some(reference) => vec![json!({"$ref": reference})],
            None => continue,
        };
        for branch in &branches {
            let target = branch["$ref"].as_str().and_then(|path| whole.pointer(path.strip_prefix('#')?));
            let branch = target.unwrap_or(branch);
            for (name, property) in branch["properties"].as_object().into_iter().flatten() {
                let known = properties.entry(name).or_insert(property.clone());
                if known != property {
                    *known = json!({"anyOf": [known.take(), property]});
                }
            }
            if matches!(keyword, "$ref" | "allOf") {
                let names = branch["required"].as_array().into_iter().flatten();
                let new_names: Vec<Value> = names.filter(|name| !required.contains(name)).cloned().collect();
                required.extend(new_names);
            }
        }
    }
    schema.retain(|keyword, _| !["not", "enum", "required"].contains(&keyword.as_str()));
    schema.insert("type".to_owned(), json!("object"));
    schema.insert("properties".to_owned(), properties.into());
    if !required.is_empty() {
        schema.insert("required".to_owned(), required.into());
    }
    schema.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_union_at_the_top_becomes_one_object_with_the_properties_of_all_branches() {
        let schema = json!({
            "$defs": {"named": {"properties": {"name": {"type": "string"}, "by": {"const": "name"}}}},
            "oneOf": [{"properties": {"by": {"const": "id"}}, "required": ["by"]}, {"$ref": "#/$defs/named"}],
        });
        let flat = flatten_schema(schema.as_object().unwrap().clone());
        assert_eq!(flat["type"], "object");
        assert_eq!(flat["properties"]["by"], json!({"anyOf": [{"const": "id"}, {"const": "name"}]}));
        assert_eq!(flat["properties"]["name"]["type"], "string");
        assert!(flat.get("oneOf").is_none() && flat.get("required").is_none());
    }
}
