//! What the redactor masks, and what it leaves readable.

use super::*;

fn knowing(file_name: &str, content: &str) -> Redactor {
    let redactor = Redactor::default();
    redactor.learn_secret_file(&Path::new("/nowhere/shop").join(file_name), content).unwrap();
    redactor
}

fn knowing_settings(content: &str, syntax: Syntax) -> Redactor {
    let redactor = Redactor::default();
    redactor.learn_settings(Path::new("/nowhere/shop/settings"), content, syntax).unwrap();
    redactor
}

/// Asserts that each of `values` is masked both in the file itself, and when a program prints it in a sentence.
#[track_caller]
fn assert_masked_everywhere(file_name: &str, content: &str, values: &[&str]) {
    let redactor = knowing(file_name, content);
    let shown = redactor.mask(content);
    assert_eq!(shown.lines().count(), content.lines().count());
    for value in values {
        assert!(!shown.contains(value), "{shown}");
        assert_eq!(redactor.mask(&format!("got {value} back")), format!("got {MASK} back"));
    }
}

#[test]
fn common_shapes_are_masked() {
    let random = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8";
    for (before, secret, after) in [
        ("TOKEN = \"", format!("ghp_{random}"), "\""),
        ("key ", format!("sk-proj-{random}"), "."),
        ("id=", "AKIA".to_owned() + "Q7R8S9T0U1V2W3X4", ""),
        ("./.env:DB_PASSWORD=", "plum-orchard-8841".to_owned(), ""),
        ("\"api_key\": \"", random.to_owned(), "\","),
        ("postgres://app:", "hunter2-9x".to_owned(), "@db/shop"),
        ("aws_secret_access_key = ", format!("wJalr/{random}"), ""),
        ("spring.datasource.password=", "Bl44ckbird".to_owned(), ""),
        ("  POSTGRES_PASSWORD: ", "dandelion31".to_owned(), ""),
        ("Server=db;User Id=sa;Pwd=", "Heron-7720-lake".to_owned(), ";"),
        ("define('DB_PASSWORD', '", "Stoat!4410".to_owned(), "');"),
        ("<password>", "Stoat!4410".to_owned(), "</password>"),
        ("{\\\"password\\\": \\\"", "Stoat!4410".to_owned(), "\\\"}"),
        ("one\\n", format!("ghp_{random}"), ""),
        ("https://hooks.slack.com/services/", format!("T0/B0/{random}"), ""),
        ("Authorization: Bearer ", random.to_owned(), ""),
        ("", format!("eyJ{random}.eyJ{random}.{random}"), ""),
    ] {
        assert_eq!(Redactor::default().mask(&format!("{before}{secret}{after}")), format!("{before}{MASK}{after}"));
    }
}

#[test]
fn code_and_hashes_are_left_alone() {
    for text in [
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "checksum = \"9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08\"",
        "token = lexer.next_token()",
        "PASSWORD=$DB_PASSWORD",
        "connect(API_KEY=settings.API_KEY)",
        "TOKEN=os.environ[\"TOKEN2\"]",
        "password = \"enter your password\"",
        "MAX_TOKENS=128000000",
        "--- PASS: TestRounding2024 (0.00s)\nPASS: check-10-items",
        "login(user, password=hashed256, token=sha256_of_v2)",
        "self.password = md5_crypt_2023.digest",
        "fn set(password: Vec<u8>, secret: Bytes32) {}",
        "if password == other99value {",
        "client.login(password='testpass123')",
        "fields = ['password', 'address12']",
        "PWD=/srv/build-2024",
        "MAX_TOKEN=1000000000 SECRET=settings.OAUTH2_SECRET PASSWORD=%DB_PASSWORD%",
        "class=\"sk-fading-circle-container-2\"",
        "class=\"task-list-item-checkbox-2-column-layout\"",
        "https://user:${PASSWORD}@example.com",
        "if line == \"-----BEGIN RSA PRIVATE KEY-----\" {\n    parse_private_key_from_lines(rest)\n}",
    ] {
        assert_eq!(Redactor::default().mask(text), text);
    }
}

#[test]
fn a_private_key_keeps_its_line_count_also_in_pieces() {
    let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7";
    let key = format!("-----BEGIN PRIVATE KEY-----\n{body}\nAb3=\n-----END PRIVATE KEY-----\n{body}\n");
    let masked = format!("-----BEGIN PRIVATE KEY-----\n{MASK}\n{MASK}\n-----END PRIVATE KEY-----\n{body}\n");
    assert_eq!(Redactor::default().mask(&key), masked);
    let mut stream = LineStream::new(Redactor::default());
    assert_eq!(key.split_inclusive('\n').map(|line| stream.mask(line).into_owned()).collect::<String>(), masked);
}

#[test]
fn every_string_of_a_value_is_masked() {
    let redactor = Redactor::default();
    redactor.learn("plum-orchard-8841");
    let value = serde_json::json!({"args": ["-p", "plum-orchard-8841"], "port": 1});
    assert_eq!(redactor.masked(value), Ok(serde_json::json!({"args": ["-p", MASK], "port": 1})));
}

#[test]
fn a_value_that_is_invalid_once_masked_is_withheld() {
    let redactor = Redactor::default();
    redactor.learn("192.0.2.77");
    assert_eq!(redactor.masked(std::net::Ipv4Addr::new(192, 0, 2, 77)), Err(MaskError::InvalidOnceMasked));
}

#[test]
fn a_value_that_has_no_json_form_is_withheld() {
    let keyed_by_pairs = std::collections::BTreeMap::from([((1, 2), "text".to_owned())]);
    assert_eq!(Redactor::default().masked(keyed_by_pairs), Err(MaskError::Unreadable));
}

#[test]
fn a_secret_split_anywhere_is_masked() {
    let redactor = knowing(".env", "export APP_SECRET='two words 77' # note\nPORT=80808080\n");
    let text = "use two words 77 on 80808080\nbye";
    for size in 1..text.len() {
        let mut stream = TextStream::new(redactor.clone());
        let pieces = text.as_bytes().chunks(size).map(|piece| str::from_utf8(piece).unwrap());
        let shown: String = pieces.map(|piece| stream.push(piece)).collect();
        assert_eq!(shown + &stream.finish(), format!("use {MASK} on 80808080\nbye"));
    }
}

#[test]
fn dotenv_values_are_masked_however_they_are_quoted() {
    let content = "A=Wren-2210\r\nexport B = 'Lark 9 #1' # note\r\nC=\"Say \\\"hi\\\" 42\"\r\nD=Pipit#77=x\r\n# E=Avocet-3141\r\n";
    assert_masked_everywhere(
        ".env",
        content,
        &["Wren-2210", "Lark 9 #1", "Say \"hi\" 42", "Pipit#77=x", "Avocet-3141"],
    );
}

#[test]
fn each_line_of_a_long_value_is_masked() {
    let content = "SIGNING_KEY=\"first-line-11\nsecond: line-22\nthird-line-33\"\nB=\"one-part-44\\ntwo-part-55\"\n";
    let values = ["first-line-11", "second: line-22", "third-line-33", "one-part-44\\ntwo-part-55", "two-part-55"];
    assert_masked_everywhere(".env", content, &values);
}

#[test]
fn yaml_values_are_masked_in_blocks_lists_and_inline_maps() {
    let content = "db:\n  login: {user: app, pw: Wren-2210}\n  keys:\n    - Lark-9931\n    - \"Pipit-7702\"\n  seed: |\n    \
                   Avocet-3141\n  word: 'it''s-Tern-55'\n";
    assert_masked_everywhere(
        "secrets.yml",
        content,
        &["Wren-2210", "Lark-9931", "Pipit-7702", "Avocet-3141", "it's-Tern-55"],
    );
}

#[test]
fn json_values_are_masked_on_one_line_and_once_decoded() {
    let content = r#"{"a":"Wren-2210","b":["Lark-9931",{"pin":48213377}],"c":"Gr\u00fcn-7702"}"#;
    assert_masked_everywhere("secrets.json", content, &["Wren-2210", "Lark-9931", "48213377", "Grün-7702"]);
}

#[test]
fn toml_and_ini_values_are_masked() {
    let content =
        "[db]\nkeys = [\"Wren-2210\", 'Lark-9931']\nseed = \"\"\"\nPipit-7702\n\"\"\"\napi key = Avocet-3141 ; old\n";
    assert_masked_everywhere("secrets.toml", content, &["Wren-2210", "Lark-9931", "Pipit-7702", "Avocet-3141"]);
}

#[test]
fn netrc_passwords_are_masked() {
    let content = "machine a.example login app password Wren-2210\ndefault\n  password \"Lark 9931\"\n";
    assert_masked_everywhere(".netrc", content, &["Wren-2210", "Lark 9931"]);
}

#[test]
fn pgpass_passwords_are_masked() {
    assert_masked_everywhere(".pgpass", "db:5432:*:app:Wren\\:2210\n", &["Wren\\:2210", "Wren:2210"]);
}

#[test]
fn npmrc_tokens_are_masked_and_decoded() {
    let content = "//npm.example/:_authToken=wren-2210-lark\n_password=UGlwaXQtNzcwMg==\n";
    assert_masked_everywhere(".npmrc", content, &["wren-2210-lark", "UGlwaXQtNzcwMg==", "Pipit-7702"]);
}

#[test]
fn a_key_is_masked_without_its_header() {
    let body = "MIIEvQIBADANBgkqhkiG9w0BAQEF/ASCBKcwggSjAgEAAoIBAQC7";
    let last = "Ab3xQ9+z7A==";
    assert_masked_everywhere("signing.key", &format!("{body}\n{last}\n"), &[body, last]);
    let framed = format!("-----BEGIN PRIVATE KEY-----\n{body}\n{last}\n-----END PRIVATE KEY-----\n");
    assert_masked_everywhere("signing.pem", &framed, &[body, last]);
}

#[test]
fn a_file_that_is_only_a_password_is_masked_whole() {
    for password in ["Ab=cd99", "#Xk29!aa", "[Xk29!aa]", "a:b c=d77"] {
        assert_masked_everywhere("db_password", &format!("{password}\n"), &[password]);
    }
}

#[test]
fn a_random_value_is_not_taken_for_a_template() {
    assert_masked_everywhere(".env", "A_KEY=a)b{{d}}e!99\nDB_PASS=<Ab9x7>\n", &["a)b{{d}}e!99", "<Ab9x7>"]);
}

#[test]
fn plain_words_in_lists_and_blocks_are_masked_in_the_file() {
    let content = "words:\n  - tulip\n\"more\": [\"crocus\", \"lupin\"]\nnote: |\n  petunia\n";
    let masked = format!("words:\n  - {MASK}\n\"more\": [\"{MASK}\", \"{MASK}\"]\nnote: |\n  {MASK}\n");
    assert_eq!(knowing("secrets.yml", content).mask(content), masked);
}

#[test]
fn a_certificate_is_no_secret() {
    let content = "-----BEGIN CERTIFICATE-----\nMIIEvQIBADANBgkqhkiG9w0BAQEF\n-----END CERTIFICATE-----\n";
    assert_eq!(knowing("ca.pem", content).mask(content), content);
}

#[test]
fn a_password_inside_a_url_is_masked_alone_and_decoded() {
    let content = "DATABASE_URL=postgres://app:Wren%402210@db/shop\n";
    assert_masked_everywhere(".env", content, &["Wren%402210", "Wren@2210"]);
}

#[test]
fn a_plain_value_is_masked_only_after_its_name_or_alone_on_a_line() {
    let redactor = knowing(".env", "DB_PASSWORD=swordfish\nSORT_KEY=created_at\nDB=pg://app:plum@db\n");
    assert_eq!(
        redactor.mask("{'DB_PASSWORD': 'swordfish'} SORT_KEY=created_at pg://app:plum@db\nswordfish\n"),
        format!("{{'DB_PASSWORD': '{MASK}'}} SORT_KEY={MASK} pg://app:{MASK}@db\n{MASK}\n")
    );
    assert_eq!(redactor.mask("a swordfish by created_at, a plum"), "a swordfish by created_at, a plum");
}

#[test]
fn the_ordinary_values_of_a_secret_file_leave_code_readable() {
    let content = "NODE_ENV=production\nPORT=3000\nDEBUG=true\nAWS_REGION=us-east-1\nAPP_NAME=shop\nDB_PASSWORD=postgres\n\
                   API=https://api.example.com/v2\nOPENAI_MODEL=gpt-4o-mini\nTOKEN=${CI_TOKEN}\n";
    let code = "NODE_ENV=production PORT=3000 DEBUG=true TOKEN=${CI_TOKEN}\nshop\nimport postgres\n\
                connect('us-east-1', 'https://api.example.com/v2', model='gpt-4o-mini')\n";
    assert_eq!(knowing(".env", content).mask(code), code);
}

#[test]
fn a_plain_value_does_not_break_a_record_that_has_the_same_word() {
    let redactor = knowing(".env", "LAST_STATE=completed\n");
    assert_eq!(redactor.masked(serde_json::json!(["completed"])), Ok(serde_json::json!(["completed"])));
}

#[test]
fn masking_twice_changes_nothing() {
    let redactor = knowing(".env", "API_TOKEN=MASKED-SECRET\nDB_PASSWORD=Wren-2210\n");
    let once = redactor.mask("DB_PASSWORD=Wren-2210");
    assert_eq!(redactor.mask(&once), format!("DB_PASSWORD={MASK}"));
}

#[test]
fn a_file_with_too_many_values_says_so_and_keeps_the_distinctive_ones() {
    let mut content: String = (0..=MAX_KNOWN_PER_FILE).map(|number| format!("a{number}_name=word\n")).collect();
    content += "z=Wren-2210\n";
    let redactor = Redactor::default();
    assert_eq!(redactor.learn_secret_file(Path::new("/nowhere/.env"), &content), Err(TooManyValues));
    assert_eq!(redactor.mask("Wren-2210"), MASK);
}

#[test]
fn a_settings_file_may_call_any_word_a_password() {
    for (before, value, after, syntax) in [
        ("db:\n  password: ", "sunflower", " # ours\n", Syntax::Data),
        ("mail.password = ", "two; words", "\r\n", Syntax::Data),
        ("- name: DB_PASSWORD\n  value: ", "sunflower", "\n", Syntax::Data),
        ("<add key=\"SmtpPassword\" value=\"", "sunflower", "\" />", Syntax::Data),
        ("password: ${DB_PW:-", "sunflower", "}\n", Syntax::Data),
        ("- \"REDIS_PASS=", "sunflower", "\"\n", Syntax::Data),
        ("{\"Password\": \"", "Two Words", "\"}", Syntax::Data),
        ("define( 'DB_PASSWORD' , '", "sunflower", "' );", Syntax::Code),
        ("requirepass ", "sunflower", "\n", Syntax::Data),
        ("DATABASES = {'PASSWORD': '", "Password1", "'}", Syntax::Code),
    ] {
        let content = format!("{before}{value}{after}");
        let redactor = knowing_settings(&content, syntax);
        assert_eq!(redactor.mask(&content), format!("{before}{MASK}{after}"));
        assert_eq!(redactor.mask(&format!("{value}\n")), format!("{MASK}\n"));
    }
}

#[test]
fn a_plain_password_in_a_settings_url_is_masked() {
    let content = "url: postgres://app:tulip@db/shop";
    assert_eq!(knowing_settings(content, Syntax::Data).mask(content), format!("url: postgres://app:{MASK}@db/shop"));
}

#[test]
fn settings_that_only_mention_a_password_stay_readable() {
    let content = "password: ${DB_PASSWORD}\nshow_password: true\nid-token: write\nreset_password: /reset\n\
                   forgot_password: Forgot your password?\npassword:\n  type: string\n\"@cli/password\": \"^4.0.1\"\n\
                   password: {{ vault.db }}\npassword: <%= ENV['DB'] %>\npassword: !secret db\npassword: ${DB_PASSWORD:?required}\n";
    assert_eq!(knowing_settings(content, Syntax::Data).mask(content), content);
    let code = "PASSWORD = os.environ['DB']\npassword = load_it\n";
    assert_eq!(knowing_settings(code, Syntax::Code).mask(code), code);
}

#[test]
fn a_stream_loses_no_text_when_a_word_stops_looking_secret() {
    let mut stream = TextStream::new(knowing(".env", "DB_PASSWORD=swordfish\n"));
    let shown: String = ["swordfish", " ", "swim ", "fast\n"].map(|piece| stream.push(piece)).concat();
    assert_eq!(shown, "swordfish swim fast\n");
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_file_can_be_learnt_and_masking_keeps_its_lines(content in "(password|token|Wren-2210|é|[ \"'\\\\:=#{}\\[,<>/@\r\n-]){0,40}") {
        let redactor = knowing(".env", &content);
        redactor.learn_settings(Path::new("/nowhere/app.yml"), &content, Syntax::Data).unwrap();
        proptest::prop_assert_eq!(redactor.mask(&content).matches('\n').count(), content.matches('\n').count());
    }
}
