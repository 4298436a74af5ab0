"""A seeded state machine that plays a feed through the real steps, and checks each against a small model.

`feed` makes the rows, `model` says what must become of them, `harness` runs the product, and `machine` joins them.
"""
