# The regular sweep, and one after each deploy.

locals {
  # The old revision may still be at work, under the old file, for a request's length after the new one takes over.
  drain_seconds = local.request_seconds + 300

  # Cloud Scheduler has no single runs, so the second job names a day of the year. Its repeat is one more sweep.
  sweeps = {
    "sweep"              = var.sweep_schedule
    "sweep-after-deploy" = formatdate("m h D M '*'", timeadd(terraform_data.deployed.output, "${local.drain_seconds}s"))
  }
}

# The time at which the services last got a new image, file, grant or region.
resource "terraform_data" "deployed" {
  input            = timestamp()
  triggers_replace = [var.image, sha256(var.policy), keys(local.grants), var.region]
  depends_on       = [data.google_cloud_run_v2_service.serving, google_pubsub_subscription.push]

  lifecycle {
    ignore_changes = [input]
  }
}

resource "google_cloud_scheduler_job" "sweep" {
  for_each  = local.sweeps
  project   = var.project_id
  region    = coalesce(var.scheduler_region, var.region)
  name      = "${var.name}-${each.key}"
  schedule  = each.value
  time_zone = "Etc/UTC"

  pubsub_target {
    topic_name = google_pubsub_topic.queue["commands"].id
    data       = base64encode(jsonencode({ command = "sweep" }))
  }

  retry_config {
    retry_count = 3
  }
}
