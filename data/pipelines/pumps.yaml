# Retrain the model of a healthy pump every Monday.
flow: retrain_anomaly
schedule: "0 3 * * 1"
source: ../examples/pumps.csv
label: fault
