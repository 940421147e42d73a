# The example applies once it has an id and a store, and starts read-only on its own project.
# .ci/steps/30-module.sh adds those to a copy, as prepare.sh would.

mock_provider "time" {}

mock_provider "google" {
  source = "../../infra/tests/mocks"
}

variables {
  project_id = "my-project"
  image      = "example.test/steward:1"

  # The mock does not reach the module's own time provider, which would really wait.
  propagation_wait = "0s"
}

run "starts_in_report_mode" {
  assert {
    condition     = output.steward.mode == "report"
    error_message = "The example would write from its first day."
  }

  assert {
    condition     = keys(output.steward.grants) == ["scope-read on projects/my-project"]
    error_message = "The agent gets something other than read access to the project."
  }
}
