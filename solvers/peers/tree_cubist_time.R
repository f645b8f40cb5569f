# The time of a fit by Cubist's R package.
source("solvers/peers/exchange.R")
suppressMessages(library(Cubist))

serve(function(X, y, committees) {
  list(seconds = measure(function() cubist(X, y, committees = committees), repeats = 3, budget = 0.5)$best)
})
