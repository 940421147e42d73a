# A team's VMs. Compute's API shows no difference between the boot disks of `web` and `db`.

terraform {
  required_providers {
    google = { source = "hashicorp/google", version = ">= 7.3" }
  }
}

provider "google" {
  project = "shop"
  zone    = "us-central1-a"

  # Only for the simulator: it keeps the provider from asking Google whose token it has.
  universe_domain = "sim.invalid"
}

resource "google_compute_instance" "web" {
  count        = 2
  name         = "web-${count.index}"
  machine_type = "e2-small"
  labels       = { team = "storefront" }

  boot_disk {
    initialize_params {
      image = "projects/debian-cloud/global/images/debian-12"
    }
  }

  network_interface {
    network = "default"
  }
}

resource "google_compute_disk" "orders" {
  name = "orders"
  size = 100
}

resource "google_compute_instance" "db" {
  name         = "db"
  machine_type = "e2-small"
  labels       = { team = "data" }

  boot_disk {
    initialize_params {
      image             = "projects/debian-cloud/global/images/debian-12"
      labels            = {}
      resource_policies = []
    }
  }

  attached_disk {
    source = google_compute_disk.orders.self_link
  }

  network_interface {
    network = "default"
  }
}
