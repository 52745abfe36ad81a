//! Colours, from a built-in theme or the user's own.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use ratatui::style::{Color, Modifier, Style};
use serde::{Deserialize, Deserializer};
use terminal_colorsaurus::{QueryOptions, ThemeMode};

use crate::config::Settings;
use crate::text;

const BUILT_IN: [(&str, &str); 4] = [
    ("dark", include_str!("../../../themes/dark.toml")),
    ("light", include_str!("../../../themes/light.toml")),
    ("ansi", include_str!("../../../themes/ansi.toml")),
    ("high-contrast", include_str!("../../../themes/high-contrast.toml")),
];

static CHOSEN: OnceLock<Theme> = OnceLock::new();

macro_rules! theme_of {
    ($($role:ident),*) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Theme {
            $(#[serde(deserialize_with = "style")] pub $role: Style,)*
            pub syntax: bool,
        }

        impl Theme {
            fn map(self, change: impl Fn(Style) -> Style) -> Self {
                Self { $($role: change(self.$role),)* syntax: self.syntax }
            }
        }
    };
}
theme_of!(accent, muted, border, good, bad, warning, code, added, removed, added_words, removed_words);

fn style<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Style, D::Error> {
    let (source, mut style, mut is_background) = (String::deserialize(deserializer)?, Style::new(), false);
    for word in source.split_whitespace() {
        let colour = || {
            word.parse::<Color>()
                .map_err(|_| serde::de::Error::custom(format!("`{word}` is neither a colour nor a text style")))
        };
        style = match Modifier::from_name(&word.to_uppercase()) {
            Some(modifier) => style.add_modifier(modifier),
            None if word.eq_ignore_ascii_case("on") => style,
            None if is_background => style.bg(colour()?),
            None => style.fg(colour()?),
        };
        is_background = word.eq_ignore_ascii_case("on");
    }
    Ok(style)
}

pub fn theme() -> &'static Theme {
    CHOSEN.get_or_init(|| Theme::parse("").expect("the built-in theme is valid"))
}

pub fn choose(settings: &Settings) -> Result<()> {
    let variable = |name: &str| std::env::var(name).unwrap_or_default();
    let is_true_colour = ["truecolor", "24bit"].contains(&variable("COLORTERM").as_str());
    let theme = match settings.look.theme.as_deref() {
        _ if !variable("NO_COLOR").is_empty() => {
            Theme::named("high-contrast", settings)?.map(|style| Style { fg: None, bg: None, ..style })
        }
        Some(name) => Theme::named(name, settings)?,
        None if is_true_colour || variable("TERM").contains("256color") => Theme::named(by_background(), settings)?,
        None => Theme::parse("")?,
    };
    CHOSEN
        .set(if is_true_colour {
            theme
        } else {
            theme.map(|style| Style { fg: style.fg.map(indexed), bg: style.bg.map(indexed), ..style })
        })
        .ok();
    Ok(())
}

fn by_background() -> &'static str {
    let mut options = QueryOptions::default();
    options.timeout = Duration::from_millis(500);
    match terminal_colorsaurus::theme_mode(options) {
        Ok(ThemeMode::Dark) => "dark",
        Ok(ThemeMode::Light) => "light",
        Err(_) => "ansi",
    }
}

/// The nearest of the 256 colours that keeps the hue; a faint tint would otherwise round to grey.
fn indexed(colour: Color) -> Color {
    let Color::Rgb(red, green, blue) = colour else { return colour };
    let (channels, level) = ([red, green, blue], |value: u8| value.saturating_sub(35) / 40);
    let (highest, lowest) = (red.max(green).max(blue), red.min(green).min(blue));
    let tinted = |value: u8| match highest - lowest > 12 && level(highest) == level(lowest) {
        true if level(highest) == 5 => 4 + u8::from(value == highest),
        true => level(value) + u8::from(value == highest),
        false => level(value),
    };
    Color::Indexed(16 + channels.into_iter().fold(0, |index, value| index * 6 + tinted(value)))
}

impl Theme {
    pub fn named(name: &str, settings: &Settings) -> Result<Self> {
        let own = settings.launch.home.config.join("themes").join(format!("{name}.toml"));
        match BUILT_IN.iter().find(|(built_in, _)| built_in.eq_ignore_ascii_case(name)) {
            _ if own.exists() => Self::parse(&text::read(&own)?).with_context(|| own.display().to_string()),
            Some((_, source)) => Self::parse(source),
            None => Err(anyhow!(
                "theme: there is no {}; the built-in ones are {}",
                own.display(),
                BUILT_IN.map(|(name, _)| name).join(", ")
            )),
        }
    }

    /// What `source` leaves out is as in the sixteen-colour theme.
    fn parse(source: &str) -> Result<Self> {
        let mut table: toml::Table = BUILT_IN[2].1.parse()?;
        table.insert("syntax".to_owned(), true.into());
        table.extend(source.parse::<toml::Table>()?);
        Ok(table.try_into()?)
    }
}
