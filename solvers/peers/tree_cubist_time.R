# The time of a Cubist fit.
source("solvers/peers/exchange.R")
suppressMessages(library(Cubist))

serve(function(X, y, committees) {
  X <- as.data.frame(X)
  list(seconds = measure(function() cubist(X, y, committees = committees), repeats = 3, budget = 0.5)$best)
})
