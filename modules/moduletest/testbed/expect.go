package testbed

import (
	"slices"
	"testing"
)

// Sure gives the result of a call that sets a test up, and cannot fail unless the test is wrong.
func Sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Equal ends the test unless a value is the one wanted.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: %v; want %v", what, got, want)
	}
}

// Same is Equal for a list.
func Same[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: %v; want %v", what, got, want)
	}
}
