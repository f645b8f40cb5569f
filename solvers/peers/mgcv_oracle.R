# The oracle: mgcv's default smooths, tuned by REML, on the true columns alone.
source("solvers/peers/exchange.R")
suppressMessages(library(mgcv))

serve(function(X, y, X_test) {
  train <- data.frame(X)
  model <- gam(reformulate(sprintf("s(%s)", names(train)), "y"), data = cbind(train, y), method = "REML")
  list(predictions = as.vector(predict(model, data.frame(X_test))))
})
