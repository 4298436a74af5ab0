# Clean the orders every night.
flow: clean
schedule: "0 2 * * *"
source: ../examples/orders-2026-03-01.csv
name: orders
