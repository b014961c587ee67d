# Prints the CPU seconds and log likelihood of flexsurv's fit. Arguments: a table, and the knots.
suppressMessages(library(flexsurv))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
k <- as.integer(arguments[2])
model <- reformulate(grep("^x", names(rows), value = TRUE), "Surv(time, event)")
used <- system.time(fit <- if (k == 0) {
  flexsurvreg(model, data = rows, dist = "weibull", hessian = FALSE)
} else {
  flexsurvspline(model, data = rows, k = k, hessian = FALSE)
})
cat(used[["user.self"]] + used[["sys.self"]], format(fit$loglik, digits = 14))
