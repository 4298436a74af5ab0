# Retrain the churn model on the first of each month.
flow: retrain_predictor
schedule: "0 5 1 * *"
source: ../examples/customers.csv
target: churned
name: churn
