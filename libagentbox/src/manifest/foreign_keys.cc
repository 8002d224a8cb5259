
#include "manifest/keys.h"

namespace agentbox {
namespace {

// clang-format off
constexpr auto kForeignKeys = std::to_array<ForeignKeys>({
  {"", "compression consultants core dream_machine features interaction_plane linked_data llm_marketplace memory "
       "memory_hygiene memory_learning model_routing ontology_monitor plugins project_tracking voice"},
  {"desktop", "stack webgpu"},
  {"integrations", "external_network external_orchestrator"},
  {"integrations.comfyui_external", "ws_url"},
  {"integrations.external_events", "enabled mcp_endpoint relay_urls"},
  {"integrations.ruvector_external", "data_volume enabled image"},
  {"integrations.solid_pod_rs",
   "admin_key_env allowed_origins bind enable_did_nostr enable_dpop_cache enable_mcp enable_oidc enable_quota "
   "enable_rate_limit enable_schnorr_verify enable_webhook_signing jss_v04_compat log_level notifications port "
   "quota_default_bytes rate_limit_per_sec storage storage_root"},
  {"mesh", "allowed_remote_dids auth_mode external_url federated_kinds honor_remote_moderation max_hops mode peer_urls "
           "subscribed_kinds sync_interval_sec"},
  {"networking", "host_gateway"},
  {"observability", "log_level metrics_port"},
  {"payments", "backend base_cost_sats broadcast dream_per_sat enabled hold_buffer_ratio tiers token"},
  {"payments.consumer", "external_router"},
  {"privacy_filter", "dtype entities mode model"},
  {"privacy_filter.policy", "inbound outbound"},
  {"providers.*", "auth_mode enabled env_var optional_env_vars sidecar"},
  {"security", "audit_acknowledged"},
  {"security.exceptions.*", "cap_add device_requests inherits runtime tmpfs writable_volumes"},
  {"skills", "codeact design email_search harness ontology payment_router precedent research"},
  {"skills.aci_shell", "max_edit_context max_view_lines"},
  {"skills.browser", "sidecar_cdp_host sidecar_cdp_port sidecar_mcp_url"},
  {"skills.code_interpreter", "allow_pip_install idle_timeout_s max_memory_mb pip_allowlist"},
  {"skills.tree_search_coder", "max_candidates per_branch_timeout_s spend_cap_usd"},
  {"skills.voyager_skill_library", "archive_after_days max_evidence_age_s max_skill_body_lines"},
  {"sovereign_mesh", "enabled git https_bridge junkiejarvis kg_elevation mobile_bridge multi_user nostr_bridge operator "
                     "per_user_agents publish_agent_events solid_pod voice_intent"},
  {"sovereign_mesh.relay", "agent_event_auth allow_nip04 data_dir expose external_fanout forum_relay_url implementation "
                           "info_contact info_description intent_args intent_command pod_bridge"},
});
// clang-format on

}  // namespace

std::span<const ForeignKeys> AllForeignKeys() { return kForeignKeys; }

}  // namespace agentbox
