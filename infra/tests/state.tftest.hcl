# The policy file names the store, operators can pause, and no input loses what the store holds.

mock_provider "time" {}

mock_provider "google" {
  source = "./tests/mocks"
}

variables {
  project_id = "ops"
  image      = "example.test/steward:1"
  policy     = file("tests/policy.yaml")
  operators  = ["group:platform@example.test"]
}

run "a_file_without_a_store_is_refused" {
  command = plan

  variables {
    policy = replace(file("tests/policy.yaml"), "state: ", "# state: ")
  }

  expect_failures = [google_secret_manager_secret_version.policy]
}

run "a_file_with_another_prefix_is_refused" {
  command = plan

  variables {
    policy = replace(file("tests/policy.yaml"), "4242/state", "4242/other")
  }

  expect_failures = [google_secret_manager_secret_version.policy]
}

run "a_file_with_another_deployments_bucket_is_refused" {
  command = plan

  variables {
    name = "second"
  }

  expect_failures = [google_secret_manager_secret_version.policy]
}

run "the_examples_id_is_refused" {
  command = plan

  variables {
    policy = replace(file("tests/policy.yaml"), "id: main", "id: set-by-prepare")
  }

  expect_failures = [var.policy]
}

run "an_id_that_terraform_reads_as_a_boolean_is_refused" {
  command = plan

  variables {
    policy = replace(file("tests/policy.yaml"), "id: main", "id: no")
  }

  expect_failures = [var.policy]
}

run "first_deploy" {
  assert {
    condition = !contains(flatten([
      [for service in google_cloud_run_v2_service.agent : [for env in service.template[0].containers[0].env : env.name]],
      [for env in google_cloud_run_v2_job.doctor.template[0].template[0].containers[0].env : env.name],
    ]), "STEWARD_STATE")
    error_message = "A variable overrides the file's store."
  }

  assert {
    condition     = google_storage_bucket_iam_member.operator_pause["group:platform@example.test"].role == "roles/storage.objectCreator"
    error_message = "An operator cannot create a pause, or can do more."
  }

  assert {
    condition = (
      google_storage_bucket_iam_member.operator_pause["group:platform@example.test"].condition[0].expression ==
      "resource.name.startsWith(\"projects/_/buckets/steward-state-4242/objects/state/main/pause/\")"
    )
    error_message = "An operator's grant is not on exactly the folder of pauses."
  }

  assert {
    condition = alltrue(flatten([
      for rule in google_storage_bucket.state.lifecycle_rule : [
        for kept in ["state/main/pause/", "state/main/resumes/", "state/main/brakes/"] : [
          for prefix in coalescelist(one(rule.condition).matches_prefix, [""]) : !startswith(kept, prefix) && !startswith(prefix, kept)
        ]
      ]
    ]))
    error_message = "A pause, a resume or a brake would expire."
  }
}

run "another_region_moves_the_services_and_not_the_data" {
  variables {
    region = "europe-west1"
  }

  assert {
    condition     = google_cloud_run_v2_service.agent["events"].location == "europe-west1"
    error_message = "The service stays behind."
  }

  assert {
    condition     = google_storage_bucket.state.location == "us-central1"
    error_message = "The bucket would be replaced."
  }

  assert {
    condition     = google_secret_manager_secret.policy.replication[0].user_managed[0].replicas[0].location == "us-central1"
    error_message = "The secret would be replaced."
  }
}

run "another_name_is_refused_even_if_the_file_follows" {
  command = plan

  variables {
    name   = "second"
    policy = replace(file("tests/policy.yaml"), "steward-state", "second-state")
  }

  expect_failures = [google_storage_bucket.state]
}

run "another_project_is_refused_even_if_the_file_follows" {
  command = plan

  override_data {
    target = data.google_project.home
    values = { number = "77" }
  }

  variables {
    project_id = "other"
    policy     = replace(file("tests/policy.yaml"), "4242", "77")
  }

  expect_failures = [google_storage_bucket.state]
}

run "another_id_is_refused" {
  command = plan

  variables {
    policy = replace(file("tests/policy.yaml"), "id: main", "id: other")
  }

  expect_failures = [terraform_data.policy_id]
}

run "an_id_can_be_given_up_on_purpose" {
  plan_options {
    replace = [terraform_data.policy_id]
  }

  variables {
    policy = replace(file("tests/policy.yaml"), "id: main", "id: other")
  }

  assert {
    condition     = endswith(google_storage_bucket_iam_member.operator_pause["group:platform@example.test"].condition[0].expression, "/state/other/pause/\")")
    error_message = "Operators cannot pause under the new id."
  }
}
