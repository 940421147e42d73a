# Traces and metrics go straight to Google's Telemetry API.

locals {
  telemetry_environment = var.telemetry ? {
    OTEL_EXPORTER_OTLP_ENDPOINT = "https://telemetry.googleapis.com"
    OTEL_RESOURCE_ATTRIBUTES    = "gcp.project_id=${var.project_id},location=${var.region}"
    # Cloud Run marks few requests as sampled, and the default sampler would follow it.
    OTEL_TRACES_SAMPLER        = "always_on"
    STEWARD_EXPORT_IN_REQUESTS = "true"
  } : {}
  telemetry_roles = ["roles/telemetry.tracesWriter", "roles/monitoring.metricWriter", "roles/serviceusage.serviceUsageConsumer"]
}

resource "google_project_iam_member" "telemetry" {
  for_each = toset(var.telemetry ? local.telemetry_roles : [])
  project  = var.project_id
  role     = each.key
  member   = google_service_account.agent.member
}
