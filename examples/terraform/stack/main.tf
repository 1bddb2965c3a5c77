variable "names" {
  type = list(string)
}

resource "terraform_data" "port" {
  for_each = toset(var.names)
  input    = 8080 + index(var.names, each.key)
}

output "listing" {
  value = join("", [for name, port in terraform_data.port : "${name} ${port.output}\n"])
}
