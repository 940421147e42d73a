module "vm" {
  source   = "../vm"
  for_each = toset(["nested"])
  name     = each.key
}
