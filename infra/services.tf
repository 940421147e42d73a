# The two Cloud Run services, each with an invoker of its own, and the job that runs `steward doctor` as the agent.

locals {
  # Pub/Sub's longest acknowledgement deadline, which is also its push timeout.
  request_seconds = 600
  policy_folder   = "/etc/steward"
  policy_file     = "steward.yaml"

  # A command can hold a whole project in memory; an event, one VM. The agent is told these numbers, because it shares
  # the slots among projects.
  concurrency = { events = 128, commands = 16 }

  environment = {
    for route in local.routes : route => merge(
      {
        STEWARD_CONFIG         = "${local.policy_folder}/${local.policy_file}"
        STEWARD_ACCEPT         = route
        STEWARD_COMMANDS_TOPIC = google_pubsub_topic.queue["commands"].id
        STEWARD_DEADLINE       = tostring(local.request_seconds - 60)
        STEWARD_MAX_REQUESTS   = tostring(local.concurrency[route])
        GOOGLE_CLOUD_PROJECT   = var.project_id
      },
      var.telemetry ? { OTEL_SERVICE_NAME = "${var.name}-${route}" } : {},
      local.telemetry_environment,
    )
  }
}

resource "google_cloud_run_v2_service" "agent" {
  for_each            = local.routes
  project             = var.project_id
  location            = var.region
  name                = "${var.name}-${each.key}"
  ingress             = "INGRESS_TRAFFIC_INTERNAL_ONLY"
  deletion_protection = false

  # A revision's own limit would count twice while one revision replaces another.
  scaling {
    max_instance_count = var.max_instances[each.key]
  }

  template {
    service_account                  = google_service_account.agent.email
    timeout                          = "${local.request_seconds}s"
    max_instance_request_concurrency = local.concurrency[each.key]

    scaling {
      min_instance_count = each.key == "events" ? var.min_event_instances : 0
      max_instance_count = var.max_instances[each.key]
    }

    # A numbered version, not `latest`, so that a new file is a new revision.
    volumes {
      name = "policy"
      secret {
        secret = google_secret_manager_secret.policy.secret_id
        items {
          path    = local.policy_file
          version = google_secret_manager_secret_version.policy.version
        }
      }
    }

    containers {
      name  = "steward"
      image = var.image
      args  = ["serve"]

      ports {
        container_port = 8080
      }

      dynamic "env" {
        for_each = local.environment[each.key]
        content {
          name  = env.key
          value = env.value
        }
      }

      dynamic "env" {
        for_each = var.webhook_secrets
        content {
          name = env.key
          value_source {
            secret_key_ref {
              secret  = env.value
              version = "latest"
            }
          }
        }
      }

      volume_mounts {
        name       = "policy"
        mount_path = local.policy_folder
      }

      resources {
        limits   = { cpu = "1", memory = var.memory[each.key] }
        cpu_idle = true
      }

      startup_probe {
        period_seconds    = 1
        timeout_seconds   = 1
        failure_threshold = 30
        http_get {
          path = "/health"
        }
      }
    }
  }

  depends_on = [time_sleep.grants]
}

# Cloud Run's IAM is per service, so whatever may deliver events cannot run commands.
resource "google_service_account" "invoker" {
  for_each     = local.routes
  project      = var.project_id
  account_id   = "${var.name}-${each.key}"
  display_name = "Delivers ${each.key} to Steward"
  depends_on   = [google_project_service.api]
}

resource "google_cloud_run_v2_service_iam_member" "invoker" {
  for_each = local.routes
  project  = var.project_id
  location = var.region
  name     = google_cloud_run_v2_service.agent[each.key].name
  role     = "roles/run.invoker"
  member   = google_service_account.invoker[each.key].member
}

resource "google_cloud_run_v2_job" "doctor" {
  project             = var.project_id
  location            = var.region
  name                = "${var.name}-doctor"
  deletion_protection = false

  template {
    template {
      service_account = google_service_account.agent.email
      max_retries     = 0

      volumes {
        name = "policy"
        secret {
          secret = google_secret_manager_secret.policy.secret_id
          items {
            path    = local.policy_file
            version = google_secret_manager_secret_version.policy.version
          }
        }
      }

      containers {
        image = var.image
        args  = ["doctor", "--config", "${local.policy_folder}/${local.policy_file}", "--agent", google_service_account.agent.email]

        dynamic "env" {
          for_each = var.webhook_secrets
          content {
            name = env.key
            value_source {
              secret_key_ref {
                secret  = env.value
                version = "latest"
              }
            }
          }
        }

        volume_mounts {
          name       = "policy"
          mount_path = local.policy_folder
        }
      }
    }
  }

  depends_on = [time_sleep.grants]
}
