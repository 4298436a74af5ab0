# Retrain the film recommender every night.
flow: retrain_recommender
schedule: "0 4 * * *"
source: ../examples/ratings.csv
items: ../examples/films.csv
name: films
