mod list;
mod scopes;
mod shares;
