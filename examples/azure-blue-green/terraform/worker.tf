# A worker has no ingress, and so no sides. It gets its version at the switch.
resource "azurerm_container_app" "queue" {
  name                         = "site-queue"
  resource_group_name          = var.resource_group
  container_app_environment_id = var.environment_id
  revision_mode                = "Single"

  identity {
    type         = "UserAssigned"
    identity_ids = [var.identity_id]
  }

  registry {
    server   = var.registry
    identity = var.identity_id
  }

  template {
    min_replicas = 1

    container {
      name   = "app"
      image  = "${var.registry}/site:v1" # only the first version
      cpu    = 0.25
      memory = "0.5Gi"
    }
  }

  lifecycle {
    ignore_changes = [
      template[0].container[0].image,
      template[0].container[0].env,
    ]
  }
}
