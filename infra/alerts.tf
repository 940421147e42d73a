# Alerts. They rest on Google's own metrics and on logs, so they work when the agent or its telemetry does not.

locals {
  subscription_alerts = {
    "dead-letters" = {
      title        = "messages were given up on"
      metric       = "num_undelivered_messages"
      subscription = google_pubsub_subscription.dead
      threshold    = { events = 0, commands = 0 }
      advice       = "Pull the dead-letter subscription to see what they were, and look in the agent's log for the cause. Once it is fixed, a sweep makes up for lost events; acknowledge the dead letters to close this alert."
    }
    "backlog" = {
      title        = "messages are waiting"
      metric       = "oldest_unacked_message_age"
      subscription = google_pubsub_subscription.push
      threshold    = { events = 900, commands = 7200 }
      advice       = "The service is failing, throttled or at max_instances. The dashboard's push responses show which."
    }
  }
  agent_log = join("\n", [
    "resource.type=\"cloud_run_revision\"",
    "resource.labels.service_name=(${join(" OR ", [for route in local.routes : "\"${var.name}-${route}\""])})",
    # Not the request log, where each 503 that asks for a redelivery is an error.
    "log_id(\"run.googleapis.com/stderr\")",
  ])
  log_alerts = {
    "errors" = {
      title  = "errors that no retry will fix"
      filter = "${local.agent_log}\nseverity>=ERROR\nNOT jsonPayload.message=\"brake set\""
      advice = "Most often a missing permission. Execute the Cloud Run job ${var.name}-doctor; its log gives the fix."
    }
    "held" = {
      title  = "a pause or a brake is on"
      filter = "${local.agent_log}\njsonPayload.message=(\"brake set\" OR \"paused\" OR \"writes are held\")"
      advice = "`steward plan` shows what is held. Fix the cause, then run `steward send resume`. Until then, each sweep raises this alert again."
    }
    "sink" = {
      title  = "a log sink cannot export"
      filter = local.sink_error_log
      advice = "Events are being dropped. `terraform apply` restores the topic and the sink's grant on it, and a sweep then makes up for them."
    }
  }
  projects_swept = "logging_googleapis_com:user_${google_logging_metric.projects_swept.name}{monitored_resource=\"cloud_run_revision\"}"
}

resource "google_monitoring_alert_policy" "subscription" {
  for_each              = local.subscription_alerts
  project               = var.project_id
  display_name          = "${var.name}: ${each.value.title}"
  combiner              = "OR"
  notification_channels = var.notification_channels

  dynamic "conditions" {
    for_each = local.routes
    content {
      display_name = conditions.key
      condition_threshold {
        filter = join(" AND ", [
          "resource.type=\"pubsub_subscription\"",
          "metric.type=\"pubsub.googleapis.com/subscription/${each.value.metric}\"",
          "resource.labels.subscription_id=\"${each.value.subscription[conditions.key].name}\"",
        ])
        comparison      = "COMPARISON_GT"
        threshold_value = each.value.threshold[conditions.key]
        duration        = "300s"

        aggregations {
          alignment_period   = "60s"
          per_series_aligner = "ALIGN_MAX"
        }
      }
    }
  }

  documentation {
    content = each.value.advice
  }
}

resource "google_monitoring_alert_policy" "log" {
  for_each              = { for name, alert in local.log_alerts : name => alert if name != "sink" || var.log_sink }
  project               = var.project_id
  display_name          = "${var.name}: ${each.value.title}"
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = "a line in the log"
    condition_matched_log {
      filter = each.value.filter
    }
  }

  alert_strategy {
    notification_rate_limit {
      period = "3600s"
    }
  }

  documentation {
    content = each.value.advice
  }

  depends_on = [google_project_service.api]
}

resource "google_logging_metric" "projects_swept" {
  project    = var.project_id
  name       = "${replace(var.name, "-", "_")}_projects_swept"
  filter     = "${local.agent_log}\njsonPayload.message=\"project swept\""
  depends_on = [google_project_service.api]
}

resource "google_monitoring_alert_policy" "silence" {
  project               = var.project_id
  display_name          = "${var.name}: no sweep has finished in 25 hours"
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = "no project was swept"
    condition_prometheus_query_language {
      # 25 hours is as far back as an alert can read a log-based metric.
      query               = "(sum(increase(${local.projects_swept}[25h])) or vector(0)) == 0"
      evaluation_interval = "600s"
      # The metric has no data until the first sweep.
      disable_metric_validation = true
    }
  }

  documentation {
    content = "A new deployment is silent until its first sweep. Otherwise, look at the Cloud Scheduler job ${var.name}-sweep and at the commands queue on the dashboard, and then run `steward send sweep --wait`."
  }
}
