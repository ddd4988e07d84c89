//! The credentials file. Each line is a name, its roles with commas between, and the hash of its password or token.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use ring::pbkdf2::{self, PBKDF2_HMAC_SHA256};
use ring::rand::{SystemRandom, generate};
use tokio::sync::Semaphore;

use super::{Role, Roles};

/// OWASP's figure for PBKDF2 with SHA-256.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(600_000).expect("not zero");

/// One password is hashed at a time, so that a flood of guesses takes one core at most.
static HASHING: Semaphore = Semaphore::const_new(1);

type Digest = [u8; 32];

fn sha256(bytes: &[u8]) -> Digest {
    digest(&SHA256, bytes).as_ref().try_into().expect("SHA-256 gives 32 bytes")
}

/// What a caller offers: a token, or a name with its password or token.
#[derive(Clone)]
pub struct Secret {
    pub(crate) user: Option<String>,
    pub(crate) text: String,
}

impl Secret {
    /// Reads an `Authorization` header.
    pub(crate) fn from_header(value: &str) -> Option<Self> {
        let (scheme, rest) = value.split_once(' ')?;
        if scheme.eq_ignore_ascii_case("bearer") {
            return Some(Self { user: None, text: rest.trim().to_owned() });
        }
        let pair = STANDARD.decode(rest.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
        let (user, text) = str::from_utf8(&pair).ok()?.split_once(':')?;
        Some(Self { user: Some(user.to_owned()), text: text.to_owned() })
    }
}

struct Password {
    user: Arc<str>,
    roles: Roles,
    iterations: NonZeroU32,
    salt: Vec<u8>,
    hash: Vec<u8>,
    /// A quick hash of the password, once it has been verified, since a client sends it with every request.
    verified: Mutex<Option<Digest>>,
}

#[derive(Default)]
pub(crate) struct Credentials {
    passwords: HashMap<String, Arc<Password>>,
    /// A token is random, so one round of SHA-256 protects it.
    tokens: HashMap<Digest, (Arc<str>, Roles)>,
}

impl Credentials {
    pub fn parse(files: &[Vec<u8>]) -> Result<Self, String> {
        let mut credentials = Self::default();
        for (index, line) in String::from_utf8_lossy(&files[0]).trim_start_matches('\u{feff}').lines().enumerate() {
            let added = match line.split_whitespace().take_while(|word| !word.starts_with('#')).collect::<Vec<_>>()[..]
            {
                [] => Ok(()),
                [user, roles, hash] => credentials.add(user, roles, hash),
                _ => Err("expected a name, its roles and a hash, as `tsdb credential` prints them"),
            };
            added.map_err(|problem| format!("line {}: {problem}", index + 1))?;
        }
        Ok(credentials)
    }

    fn add(&mut self, user: &str, roles: &str, hash: &str) -> Result<(), &'static str> {
        const BAD_HASH: &str = "the hash is not one that `tsdb credential` made";
        let roles = parse_roles(roles)?;
        let unhex = |text| hex::decode(text).map_err(|_| BAD_HASH);
        match hash.split(':').collect::<Vec<_>>()[..] {
            ["token-sha256", hash] => {
                drop(self.tokens.insert(unhex(hash)?.try_into().map_err(|_| BAD_HASH)?, (user.into(), roles)))
            }
            ["pbkdf2-sha256", iterations, salt, hash] if hash.len() == 64 => {
                let (iterations, salt, hash) = (iterations.parse().map_err(|_| BAD_HASH)?, unhex(salt)?, unhex(hash)?);
                let password =
                    Password { user: user.into(), roles, iterations, salt, hash, verified: Mutex::default() };
                if self.passwords.insert(user.to_owned(), password.into()).is_some() {
                    return Err("this name already has a password");
                }
            }
            _ => return Err(BAD_HASH),
        }
        Ok(())
    }

    pub async fn verify(&self, secret: &Secret) -> Option<(Arc<str>, Roles)> {
        if let Some((user, roles)) = self.tokens.get(&sha256(secret.text.as_bytes())) {
            return secret.user.as_deref().is_none_or(|given| given == &**user).then(|| (user.clone(), *roles));
        }
        let password = self.passwords.get(secret.user.as_deref()?)?;
        password.is(&secret.text).await.then(|| (password.user.clone(), password.roles))
    }
}

impl Password {
    async fn is(self: &Arc<Self>, text: &str) -> bool {
        let quick = sha256(&[&self.salt, text.as_bytes()].concat());
        if *self.verified.lock() == Some(quick) {
            return true;
        }
        let turn = HASHING.acquire().await;
        let (password, text) = (self.clone(), text.to_owned());
        let slow = move || {
            let _turn = turn;
            let Self { iterations, salt, hash, verified, .. } = &*password;
            let is_known = *verified.lock() == Some(quick);
            let matches =
                is_known || pbkdf2::verify(PBKDF2_HMAC_SHA256, *iterations, salt, text.as_bytes(), hash).is_ok();
            if matches {
                *verified.lock() = Some(quick);
            }
            matches
        };
        tokio::task::spawn_blocking(slow).await.unwrap_or(false)
    }
}

fn parse_roles(list: &str) -> Result<Roles, &'static str> {
    list.split(',').try_fold(Roles::default(), |roles, word| {
        let role =
            [Role::Read, Role::Write, Role::Admin].into_iter().find(|role| word.eq_ignore_ascii_case(role.name()));
        role.map(|role| roles.with(role))
            .ok_or("the roles are read, write and admin, with commas between and no spaces")
    })
}

fn entry(user: &str, roles: &str, hash: &str) -> Result<String, &'static str> {
    if user.is_empty() || user.contains(|c: char| c.is_whitespace() || c.is_control() || matches!(c, ':' | '#')) {
        return Err("a name cannot be empty, or hold a space, a colon or a #");
    }
    parse_roles(roles).map(|_| format!("{user} {roles} {hash}"))
}

fn random_bytes() -> Result<[u8; 32], &'static str> {
    generate(&SystemRandom::new()).map(|bytes| bytes.expose()).map_err(|_| "the system has no source of randomness")
}

/// The line of the credentials file for a name and its password.
pub fn password_entry(user: &str, roles: &str, password: &str) -> Result<String, &'static str> {
    if password.is_empty() {
        return Err("the password is empty");
    }
    let (salt, mut hash) = (&random_bytes()?[..16], Digest::default());
    pbkdf2::derive(PBKDF2_HMAC_SHA256, ITERATIONS, salt, password.as_bytes(), &mut hash);
    entry(user, roles, &format!("pbkdf2-sha256:{ITERATIONS}:{}:{}", hex::encode(salt), hex::encode(hash)))
}

/// The line of the credentials file for a new token, and the token.
pub fn token_entry(user: &str, roles: &str) -> Result<(String, String), &'static str> {
    let token = hex::encode(random_bytes()?);
    Ok((entry(user, roles, &format!("token-sha256:{}", hex::encode(sha256(token.as_bytes()))))?, token))
}
