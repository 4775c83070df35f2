resource "aws_ecs_task_definition" "queue" {
  family                   = "site-queue-base"
  cpu                      = 256
  memory                   = 512
  network_mode             = "awsvpc"
  requires_compatibilities = ["FARGATE"]
  execution_role_arn       = local.execution_role_arn

  container_definitions = jsonencode([{
    name  = "site-queue"
    image = var.image
    logConfiguration = {
      logDriver = "awslogs"
      options = {
        awslogs-group         = local.log_group
        awslogs-region        = var.region
        awslogs-stream-prefix = "ecs"
      }
    }
  }])

  tags = { team = "shop" }
}

# A worker has no load balancer, and so no sides. It gets its version at the switch.
resource "aws_ecs_service" "queue" {
  name            = "site-queue"
  cluster         = local.cluster_arn
  task_definition = aws_ecs_task_definition.queue.arn
  desired_count   = 2
  launch_type     = "FARGATE"

  deployment_controller {
    type = "ECS"
  }

  deployment_circuit_breaker {
    enable   = true
    rollback = true
  }

  network_configuration {
    subnets          = local.subnet_ids
    security_groups  = local.security_group_ids
    assign_public_ip = local.assign_public_ip
  }

  lifecycle {
    ignore_changes = [task_definition]
  }
}
