# What `steward terraform-check` prints for `db`, as an override file.
resource "google_compute_instance" "db" {
  lifecycle {
    ignore_changes = [
      boot_disk[0].initialize_params[0].labels,
      boot_disk[0].initialize_params[0].resource_policies,
    ]
  }
}
