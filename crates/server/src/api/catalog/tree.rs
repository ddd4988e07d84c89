//! `/api/tree` and the paths below it.

use std::collections::BTreeMap;

use tidemark::catalog::{Failure, Rule, Tree, TreeId, TreeRecord};

use super::fields::Fields;
use super::parse_tsuids;
use crate::http::{ApiError, Method, Reply, Request, Result, StatusCode};

/// The members that say which rule is meant.
const RULE_IDENTITY: [&str; 3] = ["treeId", "level", "order"];

/// The tree's id, unless it is absent or 0.
fn tree_id(fields: &Fields) -> Result<Option<TreeId>> {
    Ok(fields.parsed("treeid")?.filter(|&id| id != 0))
}

fn no_such_tree(id: TreeId) -> ApiError {
    ApiError::not_found(format!("Unable to locate tree: {id}"))
}

async fn existing_tree(request: &Request, fields: &Fields) -> Result<Tree> {
    let id = tree_id(fields)?.ok_or_else(|| ApiError::bad_request("Missing or invalid Tree ID"))?;
    request.db().catalog().tree(id).await?.ok_or_else(|| no_such_tree(id))
}

pub async fn tree(request: Request) -> Result<Reply> {
    if !request.rest().is_empty() {
        return Err(ApiError::not_found("This endpoint is not supported"));
    }
    let fields = Fields::of(&request)?;
    let catalog = request.db().catalog();
    match (request.method(), tree_id(&fields)?) {
        (&Method::GET, None) => Reply::json(&catalog.trees().await?),
        (&Method::GET, Some(_)) => Reply::json(&existing_tree(&request, &fields).await?),
        (&Method::DELETE, _) => {
            catalog.purge_tree(existing_tree(&request, &fields).await?.tree_id, fields.is_true("definition")?).await?;
            Ok(Reply::empty(StatusCode::NO_CONTENT))
        }
        (_, None) => {
            let record = fields.edit::<TreeRecord>(&request)?.apply(TreeRecord::default())?;
            Reply::json(&catalog.create_tree(record).await?)
        }
        (_, Some(id)) => {
            let edit = fields.edit::<TreeRecord>(&request)?;
            if edit.is_empty() {
                return existing_tree(&request, &fields).await.map(|_| Reply::empty(StatusCode::NOT_MODIFIED));
            }
            Reply::json(&catalog.edit_tree(id, |record| edit.apply(record)).await?.ok_or_else(|| no_such_tree(id))?)
        }
    }
}

pub async fn branch(request: Request) -> Result<Reply> {
    let fields = Fields::of(&request)?;
    let id = match (fields.text("branch")?, tree_id(&fields)?) {
        (Some(text), _) => {
            hex::decode(&text).map_err(|error| ApiError::bad_request(format!("Invalid branch ID '{text}': {error}")))?
        }
        (None, Some(tree_id)) => tree_id.to_be_bytes().to_vec(),
        (None, None) => return Err(ApiError::bad_request("Missing or invalid branch and tree IDs")),
    };
    let missing = || ApiError::not_found(format!("Unable to locate branch '{}'", hex::encode_upper(&id)));
    Reply::json(&request.db().catalog().branch(&id).await?.ok_or_else(missing)?)
}

/// The level and order. A body may leave out either to mean 0.
fn position(request: &Request, fields: &Fields) -> Result<(u32, u32)> {
    let read =
        |name| if request.body().is_empty() { fields.required(name) } else { Ok(fields.parsed(name)?.unwrap_or(0)) };
    Ok((read("level")?, read("order")?))
}

pub async fn rule(request: Request) -> Result<Reply> {
    let fields = Fields::of(&request)?;
    let tree = existing_tree(&request, &fields).await?;
    let (level, order) = position(&request, &fields)?;
    let old = tree.rule(level, order);
    let missing = || ApiError::not_found(format!("Unable to locate rule: [{}:{level}:{order}]", tree.tree_id));
    match *request.method() {
        Method::GET => Reply::json(old.ok_or_else(missing)?),
        Method::DELETE => {
            old.ok_or_else(missing)?;
            request.db().catalog().delete_rule(tree.tree_id, level, order).await?;
            Ok(Reply::empty(StatusCode::NO_CONTENT))
        }
        _ => {
            let edit = fields.edit::<Rule>(&request)?;
            let new = edit.apply(old.cloned().unwrap_or_default())?;
            if old.is_some() && edit.is_empty_but_for(&RULE_IDENTITY)
                || old == Some(&new) && request.method() == Method::POST
            {
                return Ok(Reply::empty(StatusCode::NOT_MODIFIED));
            }
            request.db().catalog().put_rules(&tree, std::slice::from_ref(&new), false).await?;
            Reply::json(&new)
        }
    }
}

pub async fn rules(request: Request) -> Result<Reply> {
    let is_delete = request.method() == Method::DELETE;
    let is_list = !is_delete || request.body().trim_ascii().starts_with(b"[");
    let all = if is_list { Fields::of_each(&request)? } else { vec![Fields::of(&request)?] };
    let tree = existing_tree(&request, all.first().ok_or_else(|| ApiError::bad_request("Missing tree rules"))?).await?;
    let mut rules = BTreeMap::new();
    for fields in all.iter().filter(|_| !is_delete) {
        if tree_id(fields)? != Some(tree.tree_id) {
            return Err(ApiError::bad_request("All rules must belong to the same tree"));
        }
        let (level, order) = position(&request, fields)?;
        let old = rules.remove(&(level, order)).or_else(|| tree.rule(level, order).cloned());
        rules.insert((level, order), fields.edit::<Rule>(&request)?.apply(old.unwrap_or_default())?);
    }
    request
        .db()
        .catalog()
        .put_rules(&tree, &Vec::from_iter(rules.into_values()), request.method() != Method::POST)
        .await?;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

pub async fn test(request: Request) -> Result<Reply> {
    let fields = Fields::of(&request)?;
    let tree = existing_tree(&request, &fields).await?;
    let tsuids = fields.list("tsuids")?;
    if tsuids.is_empty() {
        return Err(ApiError::bad_request("Missing or empty TSUID list"));
    }
    let trials = request.db().catalog().try_tree(&tree, &parse_tsuids(&request, &tsuids)?).await?;
    Reply::json(&BTreeMap::from_iter(tsuids.iter().zip(trials)))
}

pub async fn collisions(request: Request) -> Result<Reply> {
    failures(request, Failure::Collision).await
}

pub async fn not_matched(request: Request) -> Result<Reply> {
    failures(request, Failure::NotMatched).await
}

async fn failures(request: Request, failure: Failure) -> Result<Reply> {
    let fields = Fields::of(&request)?;
    let tree = existing_tree(&request, &fields).await?;
    let all = request.db().catalog().tree_failures(tree.tree_id, failure).await?;
    let wanted = fields.list("tsuids")?;
    if wanted.is_empty() {
        return Reply::json(&all);
    }
    Reply::json(&BTreeMap::from_iter(
        wanted.iter().filter_map(|tsuid| all.get_key_value(&tsuid.trim().to_ascii_uppercase())),
    ))
}
