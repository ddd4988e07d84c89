//! `tsdb credential`: makes an entry for `tsd.auth.credentials_file`.

use std::process::ExitCode;

use anyhow::Error;
use tidemark_server::{password_entry, token_entry};

#[derive(clap::Args)]
pub struct Args {
    /// The user's or the program's name
    name: String,
    /// Any of read, write and admin, with commas between
    roles: String,
    /// Read a password from standard input, in place of making a random token
    #[arg(long)]
    password_stdin: bool,
}

/// The entry goes to standard output, to be appended to the file. A token goes to standard error, so that it is not.
pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    if args.password_stdin {
        let password = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
        println!("{}", password_entry(&args.name, &args.roles, &password).map_err(Error::msg)?);
    } else {
        let (entry, token) = token_entry(&args.name, &args.roles).map_err(Error::msg)?;
        println!("{entry}");
        eprintln!("The token of {}, which is not kept and cannot be shown again: {token}", args.name);
    }
    Ok(ExitCode::SUCCESS)
}
