# Its defaults look as if nothing were set, as those of many modules do.

variable "name" {
  type = string
}

variable "disk_labels" {
  type    = map(string)
  default = {}
}

variable "schedules" {
  type    = list(string)
  default = []
}

resource "google_compute_instance" "this" {
  name         = var.name
  machine_type = "e2-small"
  labels       = { team = "storefront" }

  boot_disk {
    initialize_params {
      image             = "projects/debian-cloud/global/images/debian-12"
      labels            = var.disk_labels
      resource_policies = var.schedules
    }
  }

  network_interface {
    network = "default"
  }
}
