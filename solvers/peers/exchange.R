# The R side of harness/exchange.py and harness/timing.py. A peer's script sources this file, then calls
# serve(function(X, y, ...) list(seconds = ..., predictions = ...)).

serve <- function(run) {
  folders <- commandArgs(trailingOnly = TRUE)
  paths <- list.files(folders[1], full.names = TRUE)
  inputs <- setNames(lapply(paths, read_value), tools::file_path_sans_ext(basename(paths)))
  # Passing names, not values, keeps whole matrices out of the calls that R records.
  outputs <- do.call(run, sapply(names(inputs), as.name, simplify = FALSE), envir = list2env(inputs))
  for (name in names(outputs)) write_value(outputs[[name]], file.path(folders[2], name))
}

# The best and the median seconds of run(), and what it returned.
measure <- function(run, repeats = 5, budget = 3) {
  seconds <- c()
  while (length(seconds) == 0 || (length(seconds) < repeats && sum(seconds) < budget)) {
    start <- Sys.time()
    result <- run()
    seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
  }
  list(best = min(seconds), median = median(seconds), result = result)
}

read_value <- function(path) {
  switch(tools::file_ext(path),
    csv = read.csv(path, stringsAsFactors = TRUE, na.strings = ""),
    txt = readChar(path, file.size(path), useBytes = TRUE),
    bin = {
      stored <- readBin(path, "double", file.size(path) / 8)
      header <- seq_len(1 + stored[1])
      if (stored[1] > 1) array(stored[-header], stored[header][-1]) else stored[-header]
    }
  )
}

# A vector of length one arrives as a number; wrap it in array() to keep it a vector.
write_value <- function(value, stem) {
  if (is.data.frame(value)) return(write.csv(value, paste0(stem, ".csv"), row.names = FALSE))
  if (is.character(value)) return(cat(value, file = paste0(stem, ".txt")))
  shape <- if (!is.null(dim(value))) dim(value) else if (length(value) != 1) length(value)
  writeBin(as.double(c(length(shape), shape, as.vector(value))), paste0(stem, ".bin"))
}
