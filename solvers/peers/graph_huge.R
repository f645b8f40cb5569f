# huge's own choices on truncated normal scores.
source("solvers/peers/exchange.R")
suppressPackageStartupMessages(library(huge))

serve(function(X) {
  set.seed(0)
  scores <- huge.npn(X, npn.func = "truncation", verbose = FALSE)
  path <- function(method) huge(scores, nlambda = 30, lambda.min.ratio = 0.1, method = method, verbose = FALSE)
  chosen <- function(fit, criterion) as.matrix(huge.select(fit, criterion, verbose = FALSE)$refit)
  neighbourhoods <- path("mb")
  list(
    ric = chosen(neighbourhoods, "ric"),
    stars = chosen(neighbourhoods, "stars"),
    ebic = chosen(path("glasso"), "ebic")
  )
})
