//! Tells the HTTP requests that may change something on a server from those that only fetch.

use super::args::{before_equals, is_one_of};
use crate::text::pattern;

/// An option with its value, if it takes one.
struct Parsed<'a> {
    name: String,
    value: &'a str,
}

/// Splits bundles such as `-sXPOST`. `valued_letters` are the short options that take a value. The value of a long
/// option is taken to be the next word, whether or not it has one.
fn options<'a>(args: &[&'a str], valued_letters: &str) -> Vec<Parsed<'a>> {
    let mut found = Vec::new();
    for (at, arg) in args.iter().enumerate() {
        let next = args.get(at + 1).copied().unwrap_or_default();
        if arg.starts_with("--") {
            let value = arg.split_once('=').map_or(next, |(_, value)| value);
            found.push(Parsed { name: before_equals(arg).to_owned(), value });
        } else if let Some(letters) = arg.strip_prefix('-') {
            for (offset, letter) in letters.char_indices() {
                let attached = letters[offset + letter.len_utf8()..].trim_start_matches('=');
                found.push(Parsed {
                    name: format!("-{letter}"),
                    value: if attached.is_empty() { next } else { attached },
                });
                if valued_letters.contains(letter) {
                    break;
                }
            }
        }
    }
    found
}

/// The method of the request, unless it is one that only fetches. Sending data implies `POST`.
fn changing_method(options: &[Parsed], method_options: &str, sends_data: bool) -> Option<String> {
    let named = options.iter().rfind(|option| is_one_of(&option.name, method_options));
    let method = named.map_or(if sends_data { "POST" } else { "GET" }, |option| option.value).to_uppercase();
    if is_one_of(&method, "GET HEAD OPTIONS") { None } else { Some(method) }
}

/// For `gh api` and `glab api`. A GraphQL query is sent by `POST`, but only a mutation changes anything.
pub fn changing_method_of_api(args: &[&str]) -> Option<String> {
    let options = options(args, "XfFHqtp");
    let fields: Vec<&Parsed> =
        options.iter().filter(|option| is_one_of(&option.name, "-f -F --field --raw-field --form")).collect();
    let sends_file =
        options.iter().any(|option| option.name == "--input") || fields.iter().any(|field| field.value.contains("=@"));
    if sends_file {
        return changing_method(&options, "-X --method", true).or(Some("GET".to_owned()));
    }
    let is_plain_query = |field: &&Parsed| pattern!(r"^query=\s*(query\b|\{)").is_match(field.value);
    let is_graphql_query = args.get(1) == Some(&"graphql")
        && fields.iter().any(is_plain_query)
        && !fields.iter().any(|field| field.value.contains("mutation") || field.value.contains("$("));
    if is_graphql_query { None } else { changing_method(&options, "-X --method", !fields.is_empty()) }
}

/// For `curl` and `wget`. A request to this machine changes nothing remote.
pub fn changing_method_of_client(program: &str, args: &[&str]) -> Option<String> {
    if is_local_request(args) {
        return None;
    }
    if program == "wget" {
        let options = options(args, "");
        let sends_data = options.iter().any(|option| option.name.starts_with("--post-"));
        return changing_method(&options, "--method", sends_data);
    }
    let options = options(args, "AbcCdDeEFHKmoPQrtTuUwxXyYz");
    let has = |names: &regex::Regex| options.iter().any(|option| names.is_match(&option.name));
    let sends_data =
        has(pattern!("^(-[dFT]|--data.*|--form.*|--json|--upload-file)$")) && !has(pattern!("^(-G|--get)$"));
    changing_method(&options, "-X --request", sends_data)
}

/// Whether the arguments name an address on this machine, and none elsewhere.
pub fn is_local_request(args: &[&str]) -> bool {
    let is_local = |arg: &&str| {
        pattern!(r"^(\w+://)?(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(:[\w${}]+)?([/?]|$)").is_match(arg)
    };
    args.iter().any(is_local) && args.iter().all(|arg| is_local(arg) || !pattern!(r"^\w+://").is_match(arg))
}
