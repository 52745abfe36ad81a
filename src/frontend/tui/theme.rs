//! The colours and text styles, from a built-in theme or the user's own.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ratatui::style::{Color, Modifier, Style};
use serde::{Deserialize, Deserializer};
use terminal_colorsaurus::{QueryOptions, ThemeMode};

use crate::config::Settings;
use crate::text;

/// The sixteen-colour theme, which also fills in whatever another theme leaves out.
const ANSI: &str = include_str!("../../../themes/ansi.toml");
const BUILT_IN: [(&str, &str); 4] = [
    ("dark", include_str!("../../../themes/dark.toml")),
    ("light", include_str!("../../../themes/light.toml")),
    ("ansi", ANSI),
    ("high-contrast", include_str!("../../../themes/high-contrast.toml")),
];
const BACKGROUND_QUERY_TIMEOUT: Duration = Duration::from_millis(500);

static CHOSEN: OnceLock<Theme> = OnceLock::new();

macro_rules! theme_with_roles {
    ($($role:ident),*) => {
        /// A style for each role that text can have. The field names are the keys of a theme file.
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Theme {
            $(#[serde(deserialize_with = "deserialize_style")] pub $role: Style,)*
            /// Whether code gets syntax colours.
            pub syntax: bool,
        }

        impl Theme {
            fn map_styles(self, change: impl Fn(Style) -> Style) -> Self {
                Self { $($role: change(self.$role),)* syntax: self.syntax }
            }
        }
    };
}
theme_with_roles!(accent, muted, border, good, bad, warning, code, keyword, added, removed, added_words, removed_words);

impl Theme {
    /// Loads the user's theme of this name, or else the built-in one.
    pub fn named(name: &str, settings: &Settings) -> Result<Self> {
        let file = settings.launch.home.config.join("themes").join(format!("{name}.toml"));
        if file.exists() {
            return Self::parse(&text::read(&file)?).with_context(|| file.display().to_string());
        }
        let Some((_, source)) = BUILT_IN.iter().find(|(built_in, _)| built_in.eq_ignore_ascii_case(name)) else {
            let names = BUILT_IN.map(|(name, _)| name).join(", ");
            bail!("theme: there is no {}; the built-in ones are {names}", file.display());
        };
        Self::parse(source)
    }

    fn parse(source: &str) -> Result<Self> {
        let mut table: toml::Table = ANSI.parse()?;
        table.insert("syntax".to_owned(), true.into());
        table.extend(source.parse::<toml::Table>()?);
        Ok(table.try_into()?)
    }
}

/// The theme in use.
pub fn theme() -> &'static Theme {
    CHOSEN.get_or_init(|| Theme::parse(ANSI).expect("the built-in theme is valid"))
}

/// Picks the theme from the settings and from what the terminal can show.
pub fn choose(settings: &Settings) -> Result<()> {
    let variable = |name: &str| std::env::var(name).unwrap_or_default();
    let has_true_colour = ["truecolor", "24bit"].contains(&variable("COLORTERM").as_str());
    let mut theme = if !variable("NO_COLOR").is_empty() {
        Theme::named("high-contrast", settings)?.map_styles(|style| Style { fg: None, bg: None, ..style })
    } else if let Some(name) = &settings.ui.theme {
        Theme::named(name, settings)?
    } else if has_true_colour || variable("TERM").contains("256color") {
        Theme::named(name_for_background(), settings)?
    } else {
        Theme::parse(ANSI)?
    };
    if !has_true_colour {
        theme = theme.map_styles(|style| Style { fg: style.fg.map(to_indexed), bg: style.bg.map(to_indexed), ..style });
    }
    // The first-run screen may have chosen already.
    _ = CHOSEN.set(theme);
    Ok(())
}

/// Asks the terminal for its background colour, and names the theme that suits it.
fn name_for_background() -> &'static str {
    let mut options = QueryOptions::default();
    options.timeout = BACKGROUND_QUERY_TIMEOUT;
    match terminal_colorsaurus::theme_mode(options) {
        Ok(ThemeMode::Dark) => "dark",
        Ok(ThemeMode::Light) => "light",
        Err(_) => "ansi",
    }
}

/// Reads a style such as `bold red on #202020`.
fn deserialize_style<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Style, D::Error> {
    let mut style = Style::new();
    let mut is_background = false;
    for word in String::deserialize(deserializer)?.split_whitespace() {
        if word.eq_ignore_ascii_case("on") {
            is_background = true;
            continue;
        }
        style = match (Modifier::from_name(&word.to_uppercase()), word.parse::<Color>()) {
            (Some(modifier), _) => style.add_modifier(modifier),
            (None, Ok(colour)) if is_background => style.bg(colour),
            (None, Ok(colour)) => style.fg(colour),
            (None, Err(_)) => {
                return Err(serde::de::Error::custom(format!("`{word}` is neither a colour nor a text style")));
            }
        };
        is_background = false;
    }
    Ok(style)
}

/// The nearest colour in the 6×6×6 cube of a 256-colour terminal.
fn to_indexed(colour: Color) -> Color {
    let Color::Rgb(red, green, blue) = colour else { return colour };
    let level = |channel: u8| channel.saturating_sub(35) / 40;
    let strongest = red.max(green).max(blue);
    let weakest = red.min(green).min(blue);
    // A faint tint, such as the background of an added line, would round to grey. Its strongest channel is then
    // put one level above the others.
    let would_lose_tint = strongest - weakest > 12 && level(strongest) == level(weakest);
    let [red, green, blue] = [red, green, blue].map(|channel| {
        if would_lose_tint { level(channel).min(4) + u8::from(channel == strongest) } else { level(channel) }
    });
    Color::Indexed(16 + 36 * red + 6 * green + blue)
}
