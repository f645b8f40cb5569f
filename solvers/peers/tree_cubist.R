# Cubist with its default settings and a given number of committees.
source("solvers/peers/exchange.R")
suppressMessages(library(Cubist))

serve(function(X, y, fold, committees) {
  # Cubist's own parser fails on some names and labels.
  names(X) <- paste0("column", seq_along(X))
  X[] <- lapply(X, function(x) if (is.factor(x)) factor(as.integer(x)) else x)
  predictions <- numeric(length(y))
  used <- matrix(FALSE, max(fold) + 1, ncol(X))
  for (k in unique(fold)) {
    model <- cubist(X[fold != k, ], y[fold != k], committees = committees)
    predictions[fold == k] <- predict(model, X[fold == k, ])
    used[k + 1, ] <- names(X) %in% with(model$usage, Variable[Conditions + Model > 0])
  }
  list(predictions = predictions, used = used)
})
