// Package logdiff compares the spans and kernels of two logs, for "cuevent diff". A [Log] sums up one side in bounded memory,
// and [Compare] gives a [Report].
//
// # What counts as a change
//
// A figure has changed if the interval of its ratio, new over old, leaves out 1. Two runs of one program must give no change,
// and they differ in more ways than independent samples do:
//
//   - There are hundreds of figures, so the intervals are made to hold all together, by Bonferroni's rule.
//   - Neighbouring spans are alike, and speed drifts. So the error comes from how a figure varies between stretches of the log, and
//     grows if neighbouring stretches are alike too. Runs that follow each other are such stretches.
//   - A short log may have missed the rare slow spans that a long one has, so each side is taken to vary at least as the other does.
//   - A warm-up or a heavy tail leaves the mean unsure, so the median is compared too, and the 10th percentile in case the median lies between
//     two sizes of work. The upper percentiles show a change of the tail alone.
//   - A percentile can jump by a step of the timer, or from one size of work to the next.
//   - A whole run can be a little faster than another, which nothing inside either shows. [Options.Noise] allows for that, and for more in a tail.
package logdiff
