# The dashboard: the agent's own metrics, its queues, and its warnings.

locals {
  own   = "job=~\"${var.name}-(events|commands)\""
  queue = "monitored_resource=\"pubsub_subscription\", subscription_id=~\"${var.name}-(events|commands)(-dead)?\""

  # The Telemetry API keeps a metric's name as it is.
  series = merge(
    {
      for name in ["messages", "changes", "findings", "failures", "api.calls", "api.retries"] :
      name => "{__name__=\"steward.${name}\", ${local.own}}"
    },
    { latency = "{__name__=\"steward.time_to_compliance_bucket\", ${local.own}}" },
  )

  agent_charts = [
    ["Messages by outcome", "sum by (route, outcome) (increase(${local.series.messages}[5m]))"],
    ["Seconds from event to compliance, 95th percentile", "histogram_quantile(0.95, sum by (le) (rate(${local.series.latency}[10m])))"],
    ["Changes", "sum by (policy, status) (increase(${local.series.changes}[5m]))"],
    ["Findings in the last day", "sum by (policy, code) (increase(${local.series.findings}[1d]))"],
    ["Failures", "sum by (kind) (increase(${local.series.failures}[5m]))"],
    ["API calls a second", "sum by (status) (rate(${local.series["api.calls"]}[5m]))"],
    ["API retries", "sum by (method) (increase(${local.series["api.retries"]}[5m]))"],
  ]
  queue_charts = [
    ["Messages waiting", "max by (subscription_id) (pubsub_googleapis_com:subscription_num_undelivered_messages{${local.queue}})"],
    ["Seconds that the oldest has waited", "max by (subscription_id) (pubsub_googleapis_com:subscription_oldest_unacked_message_age{${local.queue}})"],
    ["Push responses", "sum by (subscription_id, response_code) (increase(pubsub_googleapis_com:subscription_push_request_count{${local.queue}}[5m]))"],
  ]
}

resource "google_monitoring_dashboard" "agent" {
  project = var.project_id
  dashboard_json = jsonencode({
    displayName = var.name
    gridLayout = {
      columns = "2"
      widgets = concat(
        [
          for chart in concat(var.telemetry ? local.agent_charts : [], local.queue_charts) : {
            title   = chart[0]
            xyChart = { dataSets = [{ plotType = "LINE", targetAxis = "Y1", timeSeriesQuery = { prometheusQuery = chart[1] } }] }
          }
        ],
        [{ title = "Findings and errors", logsPanel = { filter = "${local.agent_log}\nseverity>=WARNING" } }],
      )
    }
  })
  depends_on = [google_project_service.api]
}
