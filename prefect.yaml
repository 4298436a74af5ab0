# For a team's own Prefect server, whose workers need keep nothing. From this folder:
#   prefect work-pool create sluicegate --type process
#   SLUICEGATE_WORKSPACE=s3://team/sluicegate prefect deploy --all
#   prefect worker start --pool sluicegate
# A worker needs sluicegate installed, and the bucket's credentials. Relative paths are in the folder of deployment.
# To give each run a fresh clone instead, with your rules files in it:
#   pull:
#     - prefect.deployments.steps.git_clone:
#         repository: https://git.example.com/team/pipelines.git
name: sluicegate

definitions:
  work_pool: &pool
    name: sluicegate
  # All that must last from run to run: a bucket, or a folder that every worker mounts.
  state: &state
    workspace: "{{ $SLUICEGATE_WORKSPACE }}"

deployments:
  - name: orders
    description: Clean the orders every night.
    entrypoint: sluicegate.flows.cleaning.clean
    work_pool: *pool
    concurrency_limit: 1
    schedules:
      - cron: "0 2 * * *"
    parameters:
      config:
        <<: *state
        source: data/examples/orders-2026-03-01.csv

  - name: pumps
    description: Retrain the model of a healthy pump every Monday.
    entrypoint: sluicegate.flows.retraining.retrain_anomaly
    work_pool: *pool
    concurrency_limit: 1
    schedules:
      - cron: "0 3 * * 1"
    parameters:
      config:
        <<: *state
        source: data/examples/pumps.csv
        label: fault

  - name: films
    description: Retrain the film recommender every night.
    entrypoint: sluicegate.flows.retraining.retrain_recommender
    work_pool: *pool
    concurrency_limit: 1
    schedules:
      - cron: "0 4 * * *"
    parameters:
      config:
        <<: *state
        source: data/examples/ratings.csv
        items: data/examples/films.csv
        name: films

  - name: churn
    description: Retrain the churn model every month.
    entrypoint: sluicegate.flows.retraining.retrain_predictor
    work_pool: *pool
    concurrency_limit: 1
    schedules:
      - cron: "0 5 1 * *"
    parameters:
      config:
        <<: *state
        source: data/examples/customers.csv
        target: churned
        name: churn

  - name: pumps
    description: Score the pumps on the other weekdays.
    entrypoint: sluicegate.flows.monitoring.monitor
    work_pool: *pool
    concurrency_limit: 1
    schedules:
      - cron: "0 6 * * 2-6"
    parameters:
      config:
        <<: *state
        source: data/examples/pumps.csv

  - name: by-hand
    description: Make a version live.
    entrypoint: sluicegate.flows.decisions.promote
    work_pool: *pool
    parameters: *state

  - name: by-hand
    description: Go back one version.
    entrypoint: sluicegate.flows.decisions.rollback
    work_pool: *pool
    parameters: *state

  - name: by-hand
    description: Accept a blocked batch.
    entrypoint: sluicegate.flows.decisions.accept_contract
    work_pool: *pool
    parameters: *state

  - name: by-hand
    description: Drop the rows of a block for good.
    entrypoint: sluicegate.flows.decisions.reject_block
    work_pool: *pool
    parameters: *state

  - name: by-hand
    description: Turn down the candidate that waits.
    entrypoint: sluicegate.flows.decisions.dismiss
    work_pool: *pool
    parameters: *state

  - name: by-hand
    description: Mark an episode as real or normal.
    entrypoint: sluicegate.flows.decisions.mark_episode
    work_pool: *pool
    parameters: *state
