# Group MCP on ten cubic B-splines a column, tuned by 5-fold cross-validation.
source("solvers/peers/exchange.R")
library(grpreg)
library(splines)

serve(function(X, y, X_test) {
  columns <- seq_len(ncol(X))
  bases <- lapply(columns, function(j) bs(X[, j], df = 10))
  group <- rep(columns, each = 10)
  tuned <- cv.grpreg(do.call(cbind, bases), y, group, penalty = "grMCP", nfolds = 5, nlambda = 50, seed = 1)
  slopes <- coef(tuned)[-1]
  support <- tapply(slopes != 0, group, any)
  predictions <- rep(coef(tuned)[[1]], nrow(X_test))
  for (j in which(support)) {
    flat_beyond_range <- pmin(pmax(X_test[, j], min(X[, j])), max(X[, j]))
    predictions <- predictions + predict(bases[[j]], flat_beyond_range) %*% slopes[group == j]
  }
  list(predictions = as.vector(predictions), support = support)
})
