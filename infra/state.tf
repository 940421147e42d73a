# The bucket in which the instances share the pause, the brakes and their budgets, and keep the journal and the results of sweeps.

locals {
  state_bucket = "${var.name}-state-${data.google_project.home.number}"
  state_url    = "gs://${google_storage_bucket.state.name}/state"

  # A day after the agent would have deleted them. Other folders must not expire: they hold the pause, the resumes,
  # the brakes and makers.
  state_expiry_days = {
    "state/${module.access.id}/results/" = 401
    "state/${module.access.id}/journal/" = 91
    "state/${module.access.id}/pieces/"  = 9
    "state/${module.access.id}/undo/"    = 9
    "state/${module.access.id}/writes/"  = 1
    "state/_commands/receipts/"          = 9
  }
}

resource "google_storage_bucket" "state" {
  project                     = var.project_id
  name                        = local.state_bucket
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  # Only a destroy gets this far, since no input replaces the bucket.
  force_destroy = true

  dynamic "lifecycle_rule" {
    for_each = local.state_expiry_days
    content {
      action {
        type = "Delete"
      }
      condition {
        age            = lifecycle_rule.value
        matches_prefix = [lifecycle_rule.key]
      }
    }
  }

  depends_on = [google_project_service.api]

  # A bucket cannot be moved or renamed, and a new one would have no pause and no brake.
  lifecycle {
    ignore_changes = [location, name, project]

    postcondition {
      condition     = self.name == local.state_bucket
      error_message = <<-EOT
        This deployment keeps its pause, brakes and history in the bucket ${self.name}, and another name or project_id would lose them.
        Put the input back. To start again with an empty store, destroy the deployment first.
      EOT
    }
  }
}

# Remembers the first id. Under another, the agent would see no pause, and would disown its schedules and records.
resource "terraform_data" "policy_id" {
  input = module.access.id

  lifecycle {
    ignore_changes = [input]

    postcondition {
      condition     = self.input == module.access.id
      error_message = <<-EOT
        This deployment's pause, brakes, schedules and records belong to its id. Put this line back in the policy file:
          id: ${self.input}
        To give them up, run `steward retire` with the old file, and then apply with -replace and this resource's address.
      EOT
    }
  }
}

resource "google_storage_bucket_iam_member" "agent" {
  bucket = google_storage_bucket.state.name
  role   = "roles/storage.objectAdmin"
  member = google_service_account.agent.member
}

resource "google_storage_bucket_iam_member" "operator" {
  for_each = var.operators
  bucket   = google_storage_bucket.state.name
  role     = "roles/storage.objectViewer"
  member   = each.key
}

# `steward send pause` writes here, so that it waits behind no queue. The role cannot overwrite or delete an object.
resource "google_storage_bucket_iam_member" "operator_pause" {
  for_each = var.operators
  bucket   = google_storage_bucket.state.name
  role     = "roles/storage.objectCreator"
  member   = each.key

  condition {
    title      = "pause"
    expression = "resource.name.startsWith(\"projects/_/buckets/${google_storage_bucket.state.name}/objects/state/${module.access.id}/pause/\")"
  }
}
