mod list;
mod rivals;
mod scopes;
mod shares;
