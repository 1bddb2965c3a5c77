// Package bench measures whole runs of trueup beside its peers. It holds only
// benchmarks, which `make bench` runs; docs/performance.md has the method.
package bench
