"""Tables and data sets, translated by column. All of them stream."""
