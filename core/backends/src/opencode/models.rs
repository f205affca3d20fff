//! Which models can be used, what they cost, and which one is the default.

use cohort_worker::{Account, BackendError, Host, ModelInfo, Price};
use serde_json::Value;

use super::{
    CompatibleProvider,
    catalog::{BUILT_IN, is_free},
    instance::Instance,
    user_files,
};
use crate::json::{items, members, text};

pub(super) struct Models {
    pub(super) usable: Vec<ModelInfo>,
    /// The model that the config names, which may not be usable.
    configured: Option<String>,
    /// What to try if the config names none, best first.
    fallbacks: Vec<String>,
    keyless: Vec<CompatibleProvider>,
}

impl Models {
    pub(super) async fn of(
        instance: &Instance,
        ours: &[CompatibleProvider],
    ) -> Result<Self, BackendError> {
        let (config, host) = (&instance.config, &instance.server.host);
        let listing = instance.client.get("/config/providers").await?;
        let keyless = ours.iter().filter(|it| it.key(host).is_none());
        let keyless: Vec<_> = keyless.cloned().collect();
        let mut usable = Vec::new();
        for provider in items(&listing["providers"]) {
            let provider_id = text(&provider["id"]);
            if keyless.iter().any(|it| it.id == provider_id) {
                continue;
            }
            for (name, model) in members(&provider["models"]) {
                let id = format!("{provider_id}/{name}");
                let free = is_free(&config["provider"][provider_id]["models"][name])
                    || instance.server.catalog.free.contains(&id);
                usable.push(describe(id, model, free));
            }
        }
        Ok(Self {
            usable,
            configured: configured(config),
            fallbacks: fallbacks(host, config, &listing, ours),
            keyless,
        })
    }

    /// Adds what a project's own config says, for use outside any workspace.
    pub(super) fn add_project(&mut self, config: &Value) {
        for (provider, settings) in members(&config["provider"]) {
            for (name, model) in members(&settings["models"]) {
                self.add(describe(
                    format!("{provider}/{name}"),
                    model,
                    is_free(model),
                ));
            }
        }
        if let Some(model) = configured(config) {
            let provider = model.split('/').next().unwrap_or_default();
            if config["provider"].get(provider).is_some() {
                self.add(describe(model.clone(), &Value::Null, false));
            }
            self.configured = Some(model);
        }
    }

    fn add(&mut self, model: ModelInfo) {
        if self.find(&model.id).is_none() {
            self.usable.push(model);
        }
    }

    pub(super) fn find(&self, id: &str) -> Option<&ModelInfo> {
        self.usable.iter().find(|model| model.id == id)
    }

    /// The model for a prompt. OpenCode gives only an opaque error for one that it does not know.
    pub(super) fn choose(&self, wanted: Option<&str>) -> Result<&ModelInfo, BackendError> {
        let Some(wanted) = wanted.or(self.configured.as_deref()) else {
            let fallback = self.fallbacks.iter().find_map(|id| self.find(id));
            return fallback.ok_or_else(|| match self.keyless.first() {
                Some(provider) => provider.missing_key(),
                None => BackendError::Unusable {
                    cause: "OpenCode has no model set up".into(),
                    fix: "Run `opencode auth login`, add a provider to providers.yaml, or set \
                          routing.default in models.yaml."
                        .into(),
                },
            });
        };
        let provider = wanted.split('/').next().unwrap_or_default();
        if let Some(provider) = self.keyless.iter().find(|it| it.id == provider) {
            return Err(provider.missing_key());
        }
        self.find(wanted).ok_or_else(|| BackendError::Unusable {
            cause: format!("OpenCode cannot use the model {wanted}"),
            fix: "Name one as provider/model from `opencode models` or providers.yaml, and see \
                  that its provider is logged in and enabled in OpenCode's config."
                .into(),
        })
    }
}

fn configured(config: &Value) -> Option<String> {
    let own = config["agent"]["build"]["model"].as_str();
    own.or(config["model"].as_str()).map(str::to_owned)
}

/// OpenCode's own order, except that the providers that the user set up come first, and that
/// code goes to OpenCode's own free models only if someone chose them.
fn fallbacks(
    host: &Host,
    config: &Value,
    listing: &Value,
    ours: &[CompatibleProvider],
) -> Vec<String> {
    let recent = user_files::recent_models(host);
    let recent = items(&recent).iter().map(model_name);
    let unchosen = |it: &Value| it["id"] == BUILT_IN && it["options"]["apiKey"] == "public";
    let chosen = items(&listing["providers"])
        .iter()
        .filter(|it| !unchosen(it));
    let mut providers: Vec<_> = chosen.map(|provider| text(&provider["id"])).collect();
    let logins = user_files::logins(host);
    providers.sort_by_key(|id| {
        let is_ours = ours.iter().any(|provider| provider.id == *id);
        let (is_configured, has_login) = (
            config["provider"].get(id).is_some(),
            logins.get(id).is_some(),
        );
        // GITHUB_TOKEN connects these, but is usually exported for the forge.
        let is_incidental = id.starts_with("github-") && !is_configured && !has_login;
        (is_incidental, is_ours, !is_configured, !has_login)
    });
    let best = |id: &&str| format!("{id}/{}", text(&listing["default"][id]));
    recent.chain(providers.iter().map(best)).collect()
}

pub(super) fn account(host: &Host, provider: &str, ours: &[CompatibleProvider]) -> Account {
    if let Some(own) = ours.iter().find(|it| it.id == provider) {
        return Account::metered(format!("{provider} API key ({})", own.api_key_env));
    }
    match text(&user_files::logins(host)[provider]["type"]) {
        "oauth" => Account::subscription(format!("{provider} login")),
        "" => Account::metered(format!("{provider} (from OpenCode's config or a variable)")),
        _ => Account::metered(format!("{provider} API key (from `opencode auth login`)")),
    }
}

/// `provider/model`, from a message or anything else that names both.
pub(super) fn model_name(value: &Value) -> String {
    format!("{}/{}", text(&value["providerID"]), text(&value["modelID"]))
}

fn describe(id: String, model: &Value, free: bool) -> ModelInfo {
    let rate = |side| model["cost"][side].as_f64().unwrap_or_default();
    let (input, output) = (rate("input"), rate("output"));
    let released = Some(text(&model["release_date"])).filter(|date| !date.is_empty());
    ModelInfo {
        id,
        price: (free || input > 0.0 || output > 0.0).then_some(Price { input, output }),
        calls_tools: model["capabilities"]["toolcall"] != false && model["tool_call"] != false,
        release_date: released.map(str::to_owned),
        context_tokens: model["limit"]["context"].as_u64().filter(|size| *size > 0),
    }
}
