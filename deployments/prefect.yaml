# The two deployments for a Prefect work pool, in place of `penchant up`.
# Copy this beside penchant.toml; docs/operating.md has the commands.
name: penchant

# Penchant is installed on the worker, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $SHOP_FOLDER }}"

definitions:
  flow: &flow
    entrypoint: penchant.flows.nightly
    work_pool:
      name: penchant
      job_variables:
        env:
          DO_NOT_TRACK: "1"
    parameters:
      config: "{{ $SHOP_FOLDER }}/penchant.toml"

deployments:
  - <<: *flow
    name: nightly
    description: The scheduled night.
    concurrency_limit: 1
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
        slug: nightly
  - <<: *flow
    name: experiment
    description: "Try other settings: makes a version and a comparison, promoted on request."
