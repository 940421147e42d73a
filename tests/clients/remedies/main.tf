# A VM for each way of writing a boot disk. The test adds to these blocks what a remedy says, by override files.

terraform {
  required_providers {
    google = { source = "hashicorp/google" }
  }
}

provider "google" {
  project = "shop"
  region  = "us-central1"
  zone    = "us-central1-a"

  # Keeps the provider from asking Google whose token it has.
  universe_domain = "sim.invalid"
}

variable "boot_labels" {
  description = "Takes the place of each boot disk's labels."
  type        = map(string)
  default     = null
}

variable "is_hardened" {
  description = "Whether the VMs have the settings and the label that the other remedies ask for."
  type        = bool
  default     = false
}

resource "google_compute_resource_policy" "schedule" {
  for_each = toset(["first", "added"])
  name     = each.key

  snapshot_schedule_policy {
    schedule {
      daily_schedule {
        days_in_cycle = 1
        start_time    = "04:00"
      }
    }
  }
}

resource "google_compute_instance" "vm" {
  for_each = {
    unset  = { labels = null, schedules = null }
    empty  = { labels = {}, schedules = [] }
    listed = { labels = { role = "boot" }, schedules = [google_compute_resource_policy.schedule["first"].self_link] }
  }

  name                = each.key
  machine_type        = "e2-small"
  labels              = merge({ team = "storefront" }, var.is_hardened ? { env = "prod" } : {})
  metadata            = { enable-oslogin = var.is_hardened, serial-port-enable = !var.is_hardened }
  can_ip_forward      = !var.is_hardened
  deletion_protection = var.is_hardened

  boot_disk {
    initialize_params {
      image             = "projects/debian-cloud/global/images/debian-12"
      labels            = var.boot_labels == null ? each.value.labels : var.boot_labels
      resource_policies = each.value.schedules
    }
  }

  network_interface {
    network = "default"

    dynamic "access_config" {
      for_each = var.is_hardened ? [] : ["external"]
      content {}
    }
  }

  shielded_instance_config {
    enable_secure_boot          = var.is_hardened
    enable_vtpm                 = var.is_hardened
    enable_integrity_monitoring = var.is_hardened
  }

  service_account {
    email  = var.is_hardened ? "web@shop.iam.gserviceaccount.com" : "100000000001-compute@developer.gserviceaccount.com"
    scopes = ["cloud-platform"]
  }
}
