//! A request's fields, which these routes take from the query string and from a JSON body alike.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tidemark_model::Error;

use crate::http::{ApiError, Method, Request, Result};

/// `start_time` and `startTime` are one field, and `5` is as good as `"5"`. Null and empty text count as absent.
pub struct Fields(BTreeMap<String, Value>);

fn fold(name: &str) -> String {
    name.replace('_', "").to_ascii_lowercase()
}

fn scalar_text(name: &str, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(ApiError::bad_request(format!("'{name}' must be text or a number"))),
    }
}

impl Fields {
    /// The query string's fields, and over them the body's, if there is one.
    pub fn of(request: &Request) -> Result<Self> {
        let body: Map<String, Value> =
            if request.body().trim_ascii().is_empty() { Map::new() } else { request.json()? };
        Ok(Self::new(request.pairs().map(|(name, value)| (name.to_owned(), value.into())).chain(body)))
    }

    /// The fields of each object in a body that is an array.
    pub fn of_each(request: &Request) -> Result<Vec<Self>> {
        Ok(request.json::<Vec<Map<String, Value>>>()?.into_iter().map(Self::new).collect())
    }

    fn new(fields: impl IntoIterator<Item = (String, Value)>) -> Self {
        let given = fields.into_iter().filter(|(_, value)| !value.is_null() && *value != "");
        Self(given.map(|(name, value)| (fold(&name), value)).collect())
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(&fold(name))
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(fold(name), value.into());
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.get(name).map(|value| scalar_text(name, value)).transpose()
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let invalid =
            |text: &str, error| ApiError::bad_request(format!("Unable to parse '{name}' from '{text}': {error}"));
        self.text(name)?.map(|text| text.parse().map_err(|error| invalid(&text, error))).transpose()
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.parsed(name)?.ok_or_else(|| ApiError::bad_request(format!("Missing parameter <code>{name}</code>")))
    }

    pub fn is_true(&self, name: &str) -> Result<bool> {
        match self.text(name)?.map(|text| text.to_ascii_lowercase()).as_deref() {
            None | Some("false" | "0") => Ok(false),
            Some("true" | "1") => Ok(true),
            Some(other) => Err(ApiError::bad_request(format!("'{name}' must be true or false, not '{other}'"))),
        }
    }

    /// An array, or text with commas.
    pub fn list(&self, name: &str) -> Result<Vec<String>> {
        match self.get(name) {
            Some(Value::Array(items)) => items.iter().map(|item| scalar_text(name, item)).collect(),
            _ => Ok(self.text(name)?.unwrap_or_default().split_terminator(',').map(str::to_owned).collect()),
        }
    }

    /// The changes that these fields make to a record of type `T`. Other fields are ignored.
    pub fn edit<T: Serialize + DeserializeOwned + Default>(&self, request: &Request) -> Result<Edit> {
        let mut changes = Map::new();
        for (name, blank) in members(&T::default()) {
            let value = match (self.get(&name), &blank) {
                (None, _) => continue,
                (_, Value::Bool(_)) => self.is_true(&name)?.into(),
                (_, Value::Number(_)) => self.required::<i64>(&name)?.into(),
                (Some(Value::Object(custom)), Value::Null) => {
                    let given = custom.iter().filter(|(_, value)| !value.is_null());
                    Value::Object(
                        given
                            .map(|(key, value)| Ok((key.clone(), scalar_text(key, value)?.into())))
                            .collect::<Result<_>>()?,
                    )
                }
                _ => self.required::<String>(&name)?.into(),
            };
            // Clients send zeros for the members that they do not mean to change.
            if value != blank || value.is_boolean() {
                changes.insert(name, value);
            }
        }
        let edit = Edit { changes, replaces: request.method() == Method::PUT };
        edit.apply(T::default())?;
        Ok(edit)
    }
}

fn members(record: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(record) {
        Ok(Value::Object(members)) => members,
        _ => Map::new(),
    }
}

/// What a POST merges into a record, or a PUT makes of it.
pub struct Edit {
    changes: Map<String, Value>,
    replaces: bool,
}

impl Edit {
    /// Whether it says anything, apart from these members, which only identify the record.
    pub fn is_empty_but_for(&self, identity: &[&str]) -> bool {
        self.changes.keys().all(|name| identity.contains(&name.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn apply<T: Serialize + DeserializeOwned>(&self, record: T) -> Result<T, Error> {
        let mut members = members(&record);
        members.retain(|name, _| !self.replaces || name == "created");
        members.extend(self.changes.clone());
        serde_json::from_value(Value::Object(members))
            .map_err(|error| Error::Invalid(format!("Invalid field: {error}")))
    }
}
