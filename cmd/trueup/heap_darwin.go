package main

// useHugePages has nothing to ask for on macOS.
func useHugePages(int) {}
