# mgcv on a raw frame, by bam with discretised columns: its fastest fit. Seconds are processor time.
source("solvers/peers/exchange.R")
suppressMessages(library(mgcv))

# mgcv would drop a row with a gap, so a gap gets the median and a 0/1 column of its own.
fill_gaps <- function(frame, train) {
  for (name in names(train)[sapply(train, anyNA)]) {
    frame[[paste0(name, "_gap")]] <- as.numeric(is.na(frame[[name]]))
    frame[[name]][is.na(frame[[name]])] <- median(train[[name]], na.rm = TRUE)
  }
  frame
}

# mgcv refuses a level that it has not seen, so that gets the commonest one.
match_levels <- function(frame, train) {
  for (name in names(Filter(is.factor, train))) {
    frame[[name]] <- factor(frame[[name]], levels(train[[name]]))
    frame[[name]][is.na(frame[[name]])] <- names(which.max(table(train[[name]])))
  }
  frame
}

term <- function(name, values, n_basis) {
  distinct <- length(unique(values))
  if (is.factor(values) || distinct < 3) name else sprintf("s(%s, bs = 'cr', k = %d)", name, min(n_basis, distinct))
}

serve(function(X, y, X_test, loss, n_basis) {
  train <- fill_gaps(X, X)
  formula <- reformulate(mapply(term, names(train), train, n_basis), "y")
  family <- switch(loss, squared = gaussian(), logistic = binomial(), poisson = poisson())
  time <- system.time(model <- bam(formula, family, cbind(train, y), discrete = TRUE))
  predictions <- predict(model, match_levels(fill_gaps(X_test, X), X), type = "response")
  list(predictions = as.vector(predictions), seconds = time[["user.self"]] + time[["sys.self"]])
})
