# Writes flexsurv.json: flexsurv's fits of ../reference/cohort.csv, with entry and weights.
library(flexsurv)
rows <- read.csv("../reference/cohort.csv")
fits <- list()
for (scale in c("hazard", "odds", "normal")) for (k in c(0, 2)) {
  for (design in c("entry", "weighted", "entry_weighted")) {
    rows$start <- if (grepl("entry", design)) rows$entry else 0
    rows$w <- if (grepl("weighted", design)) rows$weight else 1
    fit <- flexsurvspline(Surv(start, time, event) ~ x1 + x2 + x3 + x4, data = rows, weights = w,
                          k = k, scale = scale, control = list(reltol = 1e-14, maxit = 5000))
    fits[[paste(design, scale, k)]] <- list(
      log_likelihood = fit$loglik, knots = unname(fit$knots), coef = unname(tail(coef(fit), 4)),
      survival = summary(fit, rows[1, ], t = c(1, 3) * max(rows$time), ci = FALSE)[[1]]$est)
  }
}
writeLines(jsonlite::toJSON(fits, digits = 8, auto_unbox = TRUE, pretty = TRUE), "flexsurv.json")
