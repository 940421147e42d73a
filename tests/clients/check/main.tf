# Each way of writing a VM or a disk that `steward terraform-check` must tell apart.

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

# This one goes straight to the simulator, whatever the environment says.
provider "google" {
  alias                   = "direct"
  project                 = "shop"
  zone                    = "us-central1-a"
  universe_domain         = "sim.invalid"
  compute_custom_endpoint = "http://127.0.0.1:8089/compute/v1/"
}

variable "is_edited" {
  description = "Whether the configuration has changes of its own that are not applied."
  type        = bool
  default     = false
}

locals {
  image  = "projects/debian-cloud/global/images/debian-12"
  labels = { team = "storefront" }
}

resource "google_compute_instance" "unset" {
  count        = 2
  name         = "unset-${count.index}"
  machine_type = "e2-small"
  labels       = merge(local.labels, var.is_edited ? { env = "prod" } : {})
  metadata     = { password = "hunter2" }

  boot_disk {
    initialize_params {
      image = local.image
    }
  }

  dynamic "attached_disk" {
    for_each = count.index == 0 ? [google_compute_disk.data["attached"].self_link] : []
    content {
      source = attached_disk.value
    }
  }

  network_interface {
    network = "default"
  }
}

resource "google_compute_instance" "dynamic" {
  for_each = {
    empty-labels    = { labels = {}, schedules = null }
    empty-schedules = { labels = null, schedules = [] }
  }

  name         = each.key
  machine_type = "e2-small"
  labels       = local.labels

  boot_disk {
    dynamic "initialize_params" {
      for_each = [each.value]
      content {
        image             = local.image
        labels            = initialize_params.value.labels
        resource_policies = initialize_params.value.schedules
      }
    }
  }

  network_interface {
    network = "default"
  }
}

resource "google_compute_instance" "ignoring" {
  name         = "ignoring"
  machine_type = "e2-small"
  labels       = local.labels

  boot_disk {
    initialize_params {
      image             = local.image
      labels            = { role = "boot" }
      resource_policies = []
    }
  }

  network_interface {
    network = "default"
  }

  lifecycle {
    ignore_changes = [
      boot_disk[0].initialize_params[0].labels,
      boot_disk[0].initialize_params[0].resource_policies,
    ]
  }
}

# It is replaced whenever `empty-schedules` is, but a write to its own disk does no harm.
resource "google_compute_instance" "follower" {
  name                    = "follower"
  machine_type            = "e2-small"
  labels                  = local.labels
  metadata_startup_script = "echo ${google_compute_instance.dynamic["empty-schedules"].instance_id}"

  boot_disk {
    initialize_params {
      image = local.image
    }
  }

  network_interface {
    network = "default"
  }
}

resource "google_compute_instance" "bypassing" {
  provider     = google.direct
  name         = "bypassing"
  machine_type = "e2-small"

  boot_disk {
    initialize_params {
      image = local.image
    }
  }

  network_interface {
    network = "default"
  }
}

resource "google_compute_instance_template" "api" {
  name         = "api"
  machine_type = "e2-small"
  labels       = local.labels

  disk {
    source_image = local.image
  }

  disk {
    disk_size_gb = 10
  }

  network_interface {
    network = "default"
  }
}

resource "google_compute_instance_from_template" "api" {
  name                     = "api"
  source_instance_template = google_compute_instance_template.api.self_link
}

resource "google_compute_disk" "data" {
  for_each = toset(["attached", "spare"])
  name     = each.key
  size     = 10
}

resource "google_compute_region_disk" "shared" {
  name          = "shared"
  size          = 200
  replica_zones = ["us-central1-a", "us-central1-b"]
}

module "team" {
  source = "./modules/team"
}
